#include "stats/bias/outliers/subset_fit.h"

#include "base/util.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LARGE_FALSE_ALARMS 0.2 // among the few sound data sets that have a large residual
#define MOST_SIZED_SPREAD 0.05 // eV per atom

static int compare_formulas(const void *first, const void *second) {
    const uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

// -1 if no summary has it.
static int formula_number(const SubsetFit *fit, uint64_t formula) {
    const uint64_t *found =
        bsearch(&formula, fit->formulas, fit->formula_count, sizeof formula, compare_formulas);
    return found ? (int)(found - fit->formulas) : -1;
}

bool subset_fit_open(SubsetFit *fit, const Summaries *summaries, Arena *arena, Error *error) {
    const int count = summaries->count;
    *fit = (SubsetFit){.summaries = summaries,
                       .shift = ARENA_ZEROED(arena, double, summaries->columns, error),
                       .weights = ARENA_ZEROED(arena, double, count, error),
                       .residuals = ARENA_ARRAY(arena, double, count, error),
                       .leverages = ARENA_ARRAY(arena, double, count, error),
                       .kept = ARENA_ZEROED(arena, bool, count, error),
                       .formula_numbers = ARENA_ARRAY(arena, int, count, error),
                       .formulas = ARENA_ARRAY(arena, uint64_t, count, error),
                       .formula_kept = ARENA_ARRAY(arena, bool, count, error)};
    if (!fit->shift || !fit->weights || !fit->residuals || !fit->leverages || !fit->kept ||
        !fit->formula_numbers || !fit->formulas || !fit->formula_kept ||
        !normal_equations_open(&fit->equations, summaries->columns, arena, error))
        return false;
    for (int i = 0; i < count; i++)
        fit->formulas[i] = summaries->items[i].formula;
    qsort(fit->formulas, count, sizeof *fit->formulas, compare_formulas);
    for (int i = 0; i < count; i++)
        if (i == 0 || fit->formulas[i] != fit->formulas[i - 1])
            fit->formulas[fit->formula_count++] = fit->formulas[i];
    for (int i = 0; i < count; i++)
        fit->formula_numbers[i] = formula_number(fit, summaries->items[i].formula);
    subset_fit_move(fit, fit->shift);
    return true;
}

void subset_fit_move(SubsetFit *fit, const double *shift) {
    const Summary *items = fit->summaries->items;
    memmove(fit->shift, shift, fit->equations.size * sizeof *shift);
    for (int i = 0; i < fit->summaries->count; i++)
        fit->residuals[i] = items[i].target - design_row_dot(items[i].shares, shift);
}

void subset_fit_weighted(SubsetFit *fit) {
    NormalEquations *equations = &fit->equations;
    normal_equations_clear(equations);
    for (int i = 0; i < fit->summaries->count; i++)
        if (fit->weights[i] > 0)
            normal_equations_add(equations, fit->summaries->items[i].shares, fit->residuals[i],
                                 fit->weights[i]);
    normal_equations_solve(equations);
    for (int i = 0; i < equations->size; i++)
        equations->vector[i] += fit->shift[i];
    subset_fit_move(fit, equations->vector);
}

static double log_choose(double count, double chosen) {
    return lgamma(count + 1) - lgamma(chosen + 1) - lgamma(count - chosen + 1);
}

// The share of all squares that a given subset has follows a beta distribution. This bounds its
// tail, times the number of subsets.
double chance_limit(double count, double left_out, double freedom, double chance) {
    if (freedom < 1)
        return INFINITY;
    double odds = log_choose(count, left_out) + log_choose((freedom + left_out) / 2, left_out / 2) -
                  log(chance);
    return sqrt(freedom / left_out * expm1(2 * odds / freedom));
}

static Tolerance tolerance_of(const SubsetFit *fit, double squares, int kept, int left_out,
                              int freedom) {
    // One system may have most of the summaries. And many normal values leave no gap around a
    // subset, however it is chosen, so there the bound on all subsets would be far too wide.
    left_out = freedom >= AMPLE_FREEDOM ? 1 : CLAMP(left_out, 1, MAX(kept, 1));
    const double spread = fmax(freedom > 0 ? sqrt(squares / freedom) : 0, LEAST_SPREAD);
    // A subset that fits by chance leaves the other residuals small, so a large one needs less
    // proof.
    const double strict = chance_limit(kept + left_out, left_out, freedom, FALSE_ALARMS);
    const double lenient = chance_limit(kept + left_out, left_out, freedom, LARGE_FALSE_ALARMS);
    return (Tolerance){
        .spread = spread,
        .limit = fmax(CLAMP(fit->summaries->large / spread, lenient, strict), SYSTEM_LIMIT)};
}

void subset_fit_kept(SubsetFit *fit) {
    const int count = fit->summaries->count;
    int formulas = 0;
    for (int i = 0; i < count; i++)
        fit->weights[i] = fit->kept[i];
    subset_fit_weighted(fit);
    normal_equations_invert(&fit->equations);
    memset(fit->formula_kept, 0, fit->formula_count);
    fit->squares = fit->kept_count = 0;
    for (int i = 0; i < count; i++) {
        fit->leverages[i] =
            normal_equations_leverage(&fit->equations, fit->summaries->items[i].shares);
        if (!fit->kept[i])
            continue;
        fit->kept_count++;
        fit->squares += fit->residuals[i] * fit->residuals[i];
        formulas += !fit->formula_kept[fit->formula_numbers[i]];
        fit->formula_kept[fit->formula_numbers[i]] = true;
    }
    fit->freedom = fit->kept_count - fit->equations.rank;
    fit->known =
        tolerance_of(fit, fit->squares, fit->kept_count, count - fit->kept_count, fit->freedom);
    fit->unknown = tolerance_of(fit, fit->squares * formulas / MAX(fit->kept_count, 1), formulas,
                                fit->formula_count - formulas, formulas - fit->equations.rank);
    fit->unknown.spread = fmax(fit->unknown.spread, fit->known.spread);
}

double size_allowance(const Summaries *summaries, int atoms) {
    return fmax(1, summaries->typical_atoms / (1.5 * atoms));
}

// Beyond a small spread it grows only as that of a mean over the atoms. Otherwise the smallest of
// many faulty systems would pass, and widen the spread for the next.
double sized_spread(const Summaries *summaries, double spread, int atoms) {
    const double allowance = size_allowance(summaries, atoms);
    return CLAMP(MOST_SIZED_SPREAD, spread * sqrt(allowance), spread * allowance);
}

bool subset_fit_keeps_formula(const SubsetFit *fit, const Summary *summary) {
    const int number = formula_number(fit, summary->formula);
    return number >= 0 && fit->formula_kept[number];
}

Tolerance subset_fit_tolerance(const SubsetFit *fit, const Summary *summary, double leverage) {
    Tolerance tolerance = subset_fit_keeps_formula(fit, summary) ? fit->known : fit->unknown;
    tolerance.spread =
        sqrt(1 + leverage) * sized_spread(fit->summaries, tolerance.spread, summary->atoms);
    return tolerance;
}

double subset_fit_cost(const SubsetFit *fit) {
    const Summaries *summaries = fit->summaries;
    const double spread = fit->known.spread;
    double cost = (summaries->count - fit->equations.rank) * log(spread), left_out = 0;
    for (int i = 0; i < summaries->count; i++) {
        if (fit->kept[i])
            continue;
        // Each system counts alike, however many summaries it has.
        const double weight = summaries->items[i].weight * summaries->count / summaries->systems;
        cost += weight * log(fmax(fabs(fit->residuals[i]) / spread, 1));
        left_out += weight;
    }
    return cost + log_choose(summaries->count, fmin(left_out, summaries->count));
}

bool is_known_mistake(double label, double residual, int atoms) {
    // In eV: Hartree, Rydberg, kcal/mol, kJ/mol and meV.
    const double factors[] = {
        27.211386, 13.605693, 0.04336410, 0.01036427, 0.001, -1, atoms > 3 ? atoms : -1};
    const double expected = label - residual;
    if (fabs(residual) < 1 || atoms == 1) // free atoms are often given zero, or nearly
        return false;
    for (int i = 0; i < COUNT_OF(factors); i++)
        if (fabs(label * factors[i] - expected) < 0.1 * fabs(expected))
            return true;
    return label == 0;
}
