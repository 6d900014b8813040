// Least trimmed squares, from many starts, finds subsets that are free of faults. A forward search
// grows the best of them, and the one that explains the data best is taken.
#include "stats/bias/outliers/robust_fit.h"

#include "base/util.h"
#include "stats/bias/outliers/forward_search.h"
#include "stats/bias/outliers/median.h"

#include <math.h>
#include <string.h>

enum {
    FINALISTS = 3,
    FIRST_STEPS = 3, // of concentration, before the starts are compared
    MOST_STEPS = 40,
    LEAST_QUANTILE_STEPS = 10,
    MOST_ROUNDS = 4,
    MOST_STARTS = 200,
    LEAST_STARTS = 8,
};
#define STARTS_WORK 4e6 // about the multiply-adds of one step, summed over the starts of one kind

typedef struct {
    double trimmed; // the mean square of the residuals in its subset
    double *shift;
} Finalist;

typedef struct {
    SubsetFit *fit;
    const Summary *items;
    int count, rank;
    Arena *arena;
    Weighted *sizes;
    double *plain; // the shift of the fit to all summaries
    Finalist finalists[FINALISTS];
    bool *best_kept;
    double best_cost;
    uint64_t draws;
} Starts;

// The size of residual that a share of the systems stay within.
static double size_within(Starts *starts, double share) {
    for (int i = 0; i < starts->count; i++)
        starts->sizes[i] = (Weighted){fabs(starts->fit->residuals[i]), starts->items[i].vote};
    return weighted_quantile(starts->sizes, starts->count, share * starts->fit->summaries->systems);
}

// Keeps the nearest summaries: over half of the systems, and more than any fit can pass through.
// Returns their mean square.
static double trim(Starts *starts) {
    SubsetFit *fit = starts->fit;
    const double least = starts->rank + fmax(1, 0.3 * (fit->summaries->systems - starts->rank));
    double limit = size_within(starts, 0.5 + 1e-9), squares = 0, votes = 0;
    int within = 0;
    for (int i = 0; i < starts->count; i++) {
        within += starts->sizes[i].value <= limit;
        starts->sizes[i].weight = 1;
    }
    if (within < least)
        limit = weighted_quantile(starts->sizes, starts->count, least);
    for (int i = 0; i < starts->count; i++) {
        fit->kept[i] = fabs(fit->residuals[i]) <= limit;
        fit->weights[i] = fit->kept[i] * starts->items[i].vote;
        squares += fit->weights[i] * fit->residuals[i] * fit->residuals[i];
        votes += fit->weights[i];
    }
    return squares / votes;
}

// Refits the nearest summaries, until that gains little. Returns their mean square.
static double concentrate(Starts *starts, int most_steps) {
    double trimmed = trim(starts), before = INFINITY;
    for (int step = 0; step < most_steps && trimmed < 0.8 * before; step++) {
        before = step ? trimmed : INFINITY;
        subset_fit_weighted(starts->fit);
        trimmed = trim(starts);
    }
    return trimmed;
}

// Concentrates the fit, and remembers it if it is among the best.
static void enter(Starts *starts, int most_steps) {
    const double trimmed = concentrate(starts, most_steps);
    Finalist *worst = starts->finalists;
    for (Finalist *each = starts->finalists; each < starts->finalists + FINALISTS; each++) {
        if (fabs(each->trimmed - trimmed) <= 1e-6 * trimmed)
            return;
        worst = each->trimmed > worst->trimmed ? each : worst;
    }
    if (trimmed < worst->trimmed) {
        worst->trimmed = trimmed;
        memcpy(worst->shift, starts->fit->shift, starts->fit->equations.size * sizeof(double));
    }
}

// Grows what the fit keeps, and remembers the outcome if it is the best.
static bool finish(Starts *starts, Error *error) {
    SubsetFit *fit = starts->fit;
    if (!forward_search(fit, starts->arena, error))
        return false;
    const double cost = subset_fit_cost(fit);
    if (cost < starts->best_cost) {
        starts->best_cost = cost;
        memcpy(starts->best_kept, fit->kept, starts->count);
    }
    return true;
}

// Regression on a quantile, by reweighting. Faults of one kind all lie on one side, so a low or a
// high quantile passes through the sound systems even for a type that has few of them. It leaves
// out the faults that are already known.
static void start_at_quantile(Starts *starts, double quantile) {
    SubsetFit *fit = starts->fit;
    for (int i = 0; i < starts->count; i++)
        fit->weights[i] = starts->best_kept[i] * starts->items[i].vote;
    subset_fit_weighted(fit);
    double usual = INFINITY;
    for (int step = 0; step < MOST_STEPS; step++) {
        const double before = usual;
        usual = size_within(starts, 0.5);
        if (step >= LEAST_QUANTILE_STEPS && usual > 0.95 * before)
            break;
        for (int i = 0; i < starts->count; i++) {
            const double residual = fit->residuals[i];
            const double size = MAX(fabs(residual), 0.1 * usual + LEAST_SPREAD);
            const double side = 0.5 + (quantile - 0.5) * residual / size;
            fit->weights[i] = starts->best_kept[i] * starts->items[i].vote * side / size;
        }
        subset_fit_weighted(fit);
    }
}

// A random subset that is about as small as can fix the types. It is the likeliest to be sound.
static void start_at_random(Starts *starts) {
    SubsetFit *fit = starts->fit;
    for (int i = 0; i < starts->count; i++)
        starts->sizes[i] = (Weighted){
            fit->weights[i] = -log(1 - uniform_at(starts->draws++)) / starts->items[i].vote, 1};
    const double limit = weighted_quantile(starts->sizes, starts->count, starts->rank);
    for (int i = 0; i < starts->count; i++)
        fit->weights[i] = fit->weights[i] <= limit;
    subset_fit_weighted(fit);
}

// The half of the systems that is poorest in a type, or for -1 smallest. Faults that are rich in it
// have the leverage to capture the other starts.
static void start_without(Starts *starts, int column) {
    SubsetFit *fit = starts->fit;
    for (int i = 0; i < starts->count; i++) {
        const Shares shares = starts->items[i].shares;
        fit->weights[i] = column < 0 ? starts->items[i].atoms : 0;
        for (int j = 0; j < shares.count; j++)
            fit->weights[i] += (shares.terms[j].column == column) * shares.terms[j].share;
        starts->sizes[i] = (Weighted){fit->weights[i], starts->items[i].vote};
    }
    const double limit =
        weighted_quantile(starts->sizes, starts->count, 0.5 * fit->summaries->systems);
    for (int i = 0; i < starts->count; i++)
        fit->weights[i] = (fit->weights[i] <= limit) * starts->items[i].vote;
    subset_fit_weighted(fit);
}

// The same shift for every type, as suits a model that is nearly right.
static void start_at_median(Starts *starts) {
    SubsetFit *fit = starts->fit;
    for (int i = 0; i < starts->count; i++)
        starts->sizes[i] = (Weighted){starts->items[i].target, starts->items[i].vote};
    const double middle =
        weighted_quantile(starts->sizes, starts->count, 0.5 * fit->summaries->systems);
    for (int i = 0; i < fit->equations.size; i++)
        fit->shift[i] = middle;
    subset_fit_move(fit, fit->shift);
}

static void enter_many(Starts *starts) {
    const int columns = starts->fit->equations.size;
    double work = pow(columns, 3) / 6;
    for (int i = 0; i < starts->count; i++)
        work += 100 + pow(starts->items[i].shares.count, 2);
    const int allowed = (int)CLAMP(STARTS_WORK / work, LEAST_STARTS, MOST_STARTS);
    for (int column = -1; column < MIN(columns, allowed); column++) {
        start_without(starts, column);
        enter(starts, FIRST_STEPS);
    }
    for (int i = 0; i < allowed; i++) {
        start_at_random(starts);
        enter(starts, FIRST_STEPS);
    }
}

// Gross faults can hide milder ones, so this is repeated without those that were found.
static bool try_quantiles(Starts *starts, Error *error) {
    static const double QUANTILES[] = {0.5, 0.1, 0.9};
    for (int round = 0; round < MOST_ROUNDS; round++) {
        const double before = starts->best_cost;
        for (int i = 0; i < COUNT_OF(QUANTILES); i++) {
            start_at_quantile(starts, QUANTILES[i]);
            concentrate(starts, MOST_STEPS);
            if (!finish(starts, error))
                return false;
        }
        if (starts->best_cost > before - 1)
            break;
    }
    return true;
}

static bool search(Starts *starts, Error *error) {
    SubsetFit *fit = starts->fit;
    if (!finish(starts, error))
        return false;
    start_at_median(starts);
    enter(starts, MOST_STEPS);
    enter_many(starts);
    for (int i = 0; i < FINALISTS && isfinite(starts->finalists[i].trimmed); i++) {
        subset_fit_move(fit, starts->finalists[i].shift);
        concentrate(starts, MOST_STEPS);
        if (!finish(starts, error))
            return false;
    }
    if (!try_quantiles(starts, error))
        return false;
    memcpy(fit->kept, starts->best_kept, starts->count);
    return true;
}

// The second step recovers what rounding lost in a long first one.
static void settle(SubsetFit *fit) {
    subset_fit_kept(fit);
    subset_fit_kept(fit);
}

bool robust_fit(SubsetFit *fit, const Summaries *summaries, Arena *arena, Error *error) {
    if (!subset_fit_open(fit, summaries, arena, error))
        return false;
    memset(fit->kept, true, summaries->count);
    settle(fit);
    if (fit->freedom < 2) // any one summary could be the fault
        return true;
    const size_t shift_bytes = summaries->columns * sizeof(double);
    Starts starts = {.fit = fit,
                     .items = summaries->items,
                     .count = summaries->count,
                     .rank = fit->equations.rank,
                     .arena = arena,
                     .sizes = ARENA_ARRAY(arena, Weighted, summaries->count, error),
                     .plain = arena_copy(arena, fit->shift, shift_bytes, error),
                     .best_kept = arena_copy(arena, fit->kept, summaries->count, error),
                     .best_cost = INFINITY};
    bool ok = starts.sizes && starts.plain && starts.best_kept;
    for (Finalist *each = starts.finalists; ok && each < starts.finalists + FINALISTS; each++) {
        *each = (Finalist){INFINITY, arena_alloc(arena, shift_bytes, 1, error)};
        ok = each->shift != NULL;
    }
    if (!ok || !search(&starts, error))
        return false;
    subset_fit_move(fit, starts.plain);
    settle(fit);
    return true;
}
