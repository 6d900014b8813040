#include "stats/bias/fit/fit.h"

#include "base/util.h"

#include <float.h>
#include <lapacke.h>
#include <math.h>

#define NEGLIGIBLE 1e-8 // in a vector of length 1

typedef struct {
    const FitSpec *spec;
    const FitSums *sums;
    Result *result;
    int free_count;
    TypeResult **free_types; // the unknowns
    int *free_columns;       // and their columns in the factors
    double *shift, *before;  // for each column: what is subtracted from the targets, now and before
    double *left, *singular, *right; // the decomposition of the unknowns' columns, by rows
} Solver;

static void describe_types(Solver *solver) {
    const FitSpec *spec = solver->spec;
    for (int i = 0; i < solver->result->type_count; i++) {
        int number = spec->type_order[i];
        const TypeSums *sums = &solver->sums->types[number];
        TypeResult *type = &solver->result->types[i];
        double old = spec->model ? spec->model->bias[number] : NAN;
        *type =
            (TypeResult){.name = spec->types->names[number].text,
                         .status = sums->atoms ? TYPE_EXCLUDED : TYPE_ABSENT,
                         .atoms = sums->atoms,
                         .frames = sums->frames,
                         .old_bias = old,
                         .bias = spec->model ? old : 0,
                         .bias_error = NAN,
                         .predicted_mean = moments_mean(&sums->predicted),
                         .predicted_std = moments_spread(&sums->predicted),
                         .force_rms = sqrt(sums->force_squares / (3 * (double)sums->force_atoms))};
        double start = spec->mode == MODE_CHANGE ? old : 0; // the bias that the targets lack
        if (!isnan(spec->presets[number])) {
            type->status = TYPE_PRESET;
            type->bias = spec->presets[number];
        } else if (sums->column) {
            type->bias = start;
            solver->free_types[solver->free_count] = type;
            solver->free_columns[solver->free_count++] = sums->column - 1;
        }
        if (sums->column) {
            solver->shift[sums->column - 1] = type->bias - start;
            solver->before[sums->column - 1] = old - start;
        }
    }
}

static bool decompose(Solver *solver, Arena *arena, Error *error) {
    const QrFactor *factor = &solver->sums->totals;
    const size_t rows = factor->columns, count = solver->free_count;
    double *matrix = ARENA_ARRAY(arena, double, rows *count, error);
    double *unconverged = ARENA_ARRAY(arena, double, count, error);
    solver->left = ARENA_ARRAY(arena, double, rows *count, error);
    solver->singular = ARENA_ARRAY(arena, double, count, error);
    solver->right = ARENA_ARRAY(arena, double, count *count, error);
    if (!matrix || !unconverged || !solver->left || !solver->singular || !solver->right)
        return false;
    if (count == 0)
        return true;
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < count; i++)
            matrix[row * count + i] = qr_factor_row(factor, (int)row)[solver->free_columns[i]];
    int n = (int)count;
    if (LAPACKE_dgesvd(LAPACK_ROW_MAJOR, 'S', 'S', (int)rows, n, matrix, n, solver->singular,
                       solver->left, n, solver->right, n, unconverged) != 0)
        return FAIL(error, "the singular value decomposition of the fit failed");
    // NumPy's default, but for few frames no less than the rounding of the factor.
    double size = fmax((double)solver->sums->frames, solver->result->type_count);
    double rcond = isnan(solver->spec->rcond) ? DBL_EPSILON * fmax(size, 64) : solver->spec->rcond;
    int *rank = &solver->result->rank;
    while (*rank < n && solver->singular[*rank] > rcond * solver->singular[0])
        ++*rank;
    return true;
}

// One step of least squares on what the shift leaves of the targets.
static void improve(Solver *solver, double *rest) {
    const QrFactor *factor = &solver->sums->totals;
    const size_t count = solver->free_count;
    for (int row = 0; row < factor->columns; row++) {
        rest[row] = qr_factor_row(factor, row)[qr_factor_target(factor)];
        for (int column = row; column < factor->columns; column++)
            rest[row] -= qr_factor_row(factor, row)[column] * solver->shift[column];
    }
    for (size_t k = 0; k < (size_t)solver->result->rank; k++) {
        double amount = 0;
        for (size_t row = 0; row < (size_t)factor->columns; row++)
            amount += solver->left[row * count + k] * rest[row] / solver->singular[k];
        for (size_t i = 0; i < count; i++)
            solver->shift[solver->free_columns[i]] += amount * solver->right[k * count + i];
    }
}

static void measure(Solver *solver) {
    const FitSums *sums = solver->sums;
    Result *result = solver->result;
    double frames = (double)sums->frames, sum = 0;
    double squares = qr_factor_squares(&sums->totals, solver->shift, 0, &sum);
    result->std =
        sqrt(qr_factor_squares(&sums->totals, solver->shift, sum / frames, NULL) / frames);
    for (int i = 0; i < result->type_count; i++)
        result->types[i].std = result->std;

    const size_t count = solver->free_count;
    for (size_t i = 0; i < count; i++) {
        double covered = 0, variance = 0;
        for (size_t k = 0; k < (size_t)result->rank; k++) {
            double share = solver->right[k * count + i] * solver->right[k * count + i];
            covered += share;
            variance += share / (solver->singular[k] * solver->singular[k]);
        }
        TypeResult *type = solver->free_types[i];
        type->bias += solver->shift[solver->free_columns[i]];
        type->status = 1 - covered < 1e-12 ? TYPE_FITTED : TYPE_UNDETERMINED;
        if (type->status == TYPE_FITTED && frames > result->rank)
            type->bias_error = sqrt(variance * squares / (frames - result->rank));
    }
}

// As in DeePMD-kit, these replace the fit's values for the types that have them.
static void use_atomic_labels(Solver *solver) {
    for (int i = 0; i < solver->result->type_count; i++) {
        const TypeSums *sums = &solver->sums->types[solver->spec->type_order[i]];
        TypeResult *type = &solver->result->types[i];
        if (sums->atomic.count == 0 || !sums->column)
            continue;
        type->std = moments_spread(&sums->atomic);
        if (type->status == TYPE_PRESET)
            continue;
        solver->shift[sums->column - 1] = moments_mean(&sums->atomic);
        type->status = TYPE_ATOMIC;
        type->bias =
            moments_mean(&sums->atomic) + (solver->spec->mode == MODE_CHANGE ? type->old_bias : 0);
        type->bias_error =
            sums->atomic.count > 1 ? type->std / sqrt((double)sums->atomic.count - 1) : NAN;
    }
}

static double rmse_per_atom(const FitSums *sums, const double *shift) {
    return sqrt(qr_factor_squares(&sums->per_atom, shift, 0, NULL) /
                (double)(sums->frames - sums->empty_frames));
}

// Brings the first rows of `right`, which span what is determined, into reduced echelon form.
static int reduce_rows(Solver *solver) {
    const size_t count = solver->free_count, rank = solver->result->rank;
    size_t done = 0;
    for (size_t column = 0; column < count && done < rank; column++) {
        double *pivot = solver->right + done * count, *best = pivot;
        for (double *row = pivot; row < solver->right + rank * count; row += count)
            best = fabs(row[column]) > fabs(best[column]) ? row : best;
        double scale = best[column];
        if (fabs(scale) < NEGLIGIBLE)
            continue;
        for (size_t i = 0; i < count; i++) {
            double value = best[i] / scale;
            best[i] = pivot[i];
            pivot[i] = value;
        }
        for (double *row = solver->right; row < solver->right + rank * count; row += count) {
            double share = row == pivot ? 0 : row[column];
            for (size_t i = 0; i < count; i++)
                row[i] -= share * pivot[i];
        }
        done++;
    }
    return (int)done;
}

// Scales the weights to whole numbers, if small ones will do.
static void make_whole(double *weights, int count) {
    for (int scale = 1; scale <= 100; scale++) {
        bool whole = true;
        for (int i = 0; whole && i < count; i++)
            whole = fabs(weights[i] * scale - round(weights[i] * scale)) < 1e-6;
        for (int i = 0; whole && i < count; i++)
            weights[i] = round(weights[i] * scale);
        if (whole)
            return;
    }
}

static bool find_combinations(Solver *solver, Arena *arena, Error *error) {
    Result *result = solver->result;
    const size_t count = solver->free_count;
    for (size_t row = 0, rows = reduce_rows(solver); row < rows; row++) {
        Combination found = {ARENA_ZEROED(arena, double, result->type_count, error), 0};
        int terms = 0;
        for (size_t i = 0; found.weights && i < count; i++)
            if (fabs(solver->right[row * count + i]) > NEGLIGIBLE) {
                found.weights[solver->free_types[i] - result->types] =
                    solver->right[row * count + i];
                terms += solver->free_types[i]->status == TYPE_UNDETERMINED;
            }
        if (!found.weights)
            return false;
        make_whole(found.weights, result->type_count);
        for (int i = 0; i < result->type_count; i++)
            found.bias += found.weights[i] * result->types[i].bias;
        if (terms > 1 &&
            !ARENA_PUSH(arena, result->combinations, result->combination_count, found, error))
            return false;
    }
    return true;
}

bool fit_solve(const FitSpec *spec, const FitSums *sums, Arena *arena, Result *result,
               Error *error) {
    const int types = spec->types->count, columns = sums->totals.columns;
    *result = (Result){.mode = spec->mode,
                       .frames = sums->frames,
                       .atoms = sums->atoms,
                       .unlabelled_frames = sums->unlabelled_frames,
                       .zero_weight_frames = sums->zero_weight_frames,
                       .cut_atoms = sums->cut_atoms,
                       .types = ARENA_ARRAY(arena, TypeResult, types, error),
                       .type_count = types};
    Solver solver = {.spec = spec,
                     .sums = sums,
                     .result = result,
                     .free_types = ARENA_ARRAY(arena, TypeResult *, columns, error),
                     .free_columns = ARENA_ARRAY(arena, int, columns, error),
                     .shift = ARENA_ARRAY(arena, double, columns, error),
                     .before = ARENA_ARRAY(arena, double, columns, error)};
    double *rest = ARENA_ARRAY(arena, double, columns, error);
    if (!result->types || !solver.free_types || !solver.free_columns || !solver.shift ||
        !solver.before || !rest)
        return false;
    describe_types(&solver);
    if (!decompose(&solver, arena, error))
        return false;
    improve(&solver, rest);
    improve(&solver, rest); // recovers what the decomposition's rounding lost
    measure(&solver);
    use_atomic_labels(&solver);
    result->rmse_before = rmse_per_atom(sums, solver.before);
    result->rmse_after = rmse_per_atom(sums, solver.shift);
    if (!isfinite(result->std))
        return FAIL(error, "the energies are too large to fit");
    return find_combinations(&solver, arena, error);
}
