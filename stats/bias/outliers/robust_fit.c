// Least trimmed squares (LTS), from many starts as in Rousseeuw and Van Driessen's FAST-LTS, finds
// subsets that are free of faults. A forward search grows the best of them, and the one that
// explains the data best is taken.
#include "stats/bias/outliers/robust_fit.h"

#include "base/util.h"
#include "stats/bias/outliers/forward_search.h"
#include "stats/bias/outliers/median.h"

#include <math.h>
#include <string.h>

enum {
    CANDIDATES = 3,
    FIRST_STEPS = 3, // concentration steps before the starts are compared
    MOST_STEPS = 40,
    LEAST_QUANTILE_STEPS = 10,
    MOST_ROUNDS = 4,
    MOST_STARTS = 200,
    LEAST_STARTS = 8,
};
#define LEAST_SURPLUS 0.3  // of the systems beyond the rank, the share that a subset must hold
#define STEP_GAIN 0.8      // concentration goes on while it shrinks the mean square to this share
#define QUANTILE_GAIN 0.95 // and reweighting, while it so shrinks the median residual
#define STARTS_WORK 4e6 // about the multiply-adds of one step, summed over the starts of one kind

typedef struct {
    double trimmed; // the mean square of the residuals in its subset
    double *shift;
} Candidate;

typedef struct {
    SubsetFit *fit;
    const Summary *items;
    int count, rank;
    Arena *arena;
    Weighted *sizes;
    double *plain; // the shift of the fit to all summaries
    Candidate candidates[CANDIDATES];
    bool *best_kept;
    double best_cost;
    uint64_t draws;
} LtsSearch;

// The size of residual that a share of the systems stay within.
static double size_within(LtsSearch *search, double share) {
    for (int i = 0; i < search->count; i++)
        search->sizes[i] = (Weighted){fabs(search->fit->residuals[i]), search->items[i].weight};
    return weighted_quantile(search->sizes, search->count, share * search->fit->summaries->systems);
}

// Keeps the nearest summaries: over half of the systems, and more than any fit can pass through.
// Returns their mean square.
static double trim(LtsSearch *search) {
    SubsetFit *fit = search->fit;
    const double least =
        search->rank + fmax(1, LEAST_SURPLUS * (fit->summaries->systems - search->rank));
    double limit = size_within(search, 0.5 + 1e-9), squares = 0, total_weight = 0;
    int within = 0;
    for (int i = 0; i < search->count; i++) {
        within += search->sizes[i].value <= limit;
        search->sizes[i].weight = 1;
    }
    if (within < least)
        limit = weighted_quantile(search->sizes, search->count, least);
    for (int i = 0; i < search->count; i++) {
        fit->kept[i] = fabs(fit->residuals[i]) <= limit;
        fit->weights[i] = fit->kept[i] * search->items[i].weight;
        squares += fit->weights[i] * fit->residuals[i] * fit->residuals[i];
        total_weight += fit->weights[i];
    }
    return squares / total_weight;
}

// Concentration steps: refits the nearest summaries, until that gains little. Returns their mean
// square.
static double concentrate(LtsSearch *search, int most_steps) {
    double trimmed = trim(search), before = INFINITY;
    for (int step = 0; step < most_steps && trimmed < STEP_GAIN * before; step++) {
        before = step ? trimmed : INFINITY;
        subset_fit_weighted(search->fit);
        trimmed = trim(search);
    }
    return trimmed;
}

// Concentrates the fit, and remembers it if it is among the best.
static void try_start(LtsSearch *search, int most_steps) {
    const double trimmed = concentrate(search, most_steps);
    Candidate *worst = search->candidates;
    for (Candidate *each = search->candidates; each < search->candidates + CANDIDATES; each++) {
        if (fabs(each->trimmed - trimmed) <= 1e-6 * trimmed)
            return;
        worst = each->trimmed > worst->trimmed ? each : worst;
    }
    if (trimmed < worst->trimmed) {
        worst->trimmed = trimmed;
        memcpy(worst->shift, search->fit->shift, search->fit->equations.size * sizeof(double));
    }
}

// Grows what the fit keeps, and remembers the outcome if it is the best.
static bool grow_subset(LtsSearch *search, Error *error) {
    SubsetFit *fit = search->fit;
    if (!forward_search(fit, search->arena, error))
        return false;
    const double cost = subset_fit_cost(fit);
    if (cost < search->best_cost) {
        search->best_cost = cost;
        memcpy(search->best_kept, fit->kept, search->count);
    }
    return true;
}

// Regression on a quantile, by reweighting. Faults of one kind all lie on one side, so a low or a
// high quantile passes through the sound systems even for a type that has few of them. It leaves
// out the faults that are already known.
static void start_at_quantile(LtsSearch *search, double quantile) {
    SubsetFit *fit = search->fit;
    for (int i = 0; i < search->count; i++)
        fit->weights[i] = search->best_kept[i] * search->items[i].weight;
    subset_fit_weighted(fit);
    double usual = INFINITY;
    for (int step = 0; step < MOST_STEPS; step++) {
        const double before = usual;
        usual = size_within(search, 0.5);
        if (step >= LEAST_QUANTILE_STEPS && usual > QUANTILE_GAIN * before)
            break;
        for (int i = 0; i < search->count; i++) {
            const double residual = fit->residuals[i];
            const double size = MAX(fabs(residual), 0.1 * usual + LEAST_SPREAD);
            const double side = 0.5 + (quantile - 0.5) * residual / size;
            fit->weights[i] = search->best_kept[i] * search->items[i].weight * side / size;
        }
        subset_fit_weighted(fit);
    }
}

// A random subset that is about as small as can fix the types. It is the likeliest to be sound.
static void start_at_random(LtsSearch *search) {
    SubsetFit *fit = search->fit;
    for (int i = 0; i < search->count; i++)
        search->sizes[i] = (Weighted){
            fit->weights[i] = -log(1 - uniform_at(search->draws++)) / search->items[i].weight, 1};
    const double limit = weighted_quantile(search->sizes, search->count, search->rank);
    for (int i = 0; i < search->count; i++)
        fit->weights[i] = fit->weights[i] <= limit;
    subset_fit_weighted(fit);
}

// The half of the systems that is poorest in a type, or for -1 smallest. Faults that are rich in it
// have the leverage to capture the other starts.
static void start_without(LtsSearch *search, int column) {
    SubsetFit *fit = search->fit;
    for (int i = 0; i < search->count; i++) {
        const DesignRow shares = search->items[i].shares;
        fit->weights[i] = column < 0 ? search->items[i].atoms : 0;
        for (int j = 0; j < shares.count; j++)
            fit->weights[i] += (shares.terms[j].column == column) * shares.terms[j].share;
        search->sizes[i] = (Weighted){fit->weights[i], search->items[i].weight};
    }
    const double limit =
        weighted_quantile(search->sizes, search->count, 0.5 * fit->summaries->systems);
    for (int i = 0; i < search->count; i++)
        fit->weights[i] = (fit->weights[i] <= limit) * search->items[i].weight;
    subset_fit_weighted(fit);
}

// The same shift for every type, as suits a model that is nearly right.
static void start_at_median(LtsSearch *search) {
    SubsetFit *fit = search->fit;
    for (int i = 0; i < search->count; i++)
        search->sizes[i] = (Weighted){search->items[i].target, search->items[i].weight};
    const double middle =
        weighted_quantile(search->sizes, search->count, 0.5 * fit->summaries->systems);
    for (int i = 0; i < fit->equations.size; i++)
        fit->shift[i] = middle;
    subset_fit_move(fit, fit->shift);
}

static void try_many_starts(LtsSearch *search) {
    const int columns = search->fit->equations.size;
    double work = pow(columns, 3) / 6;
    for (int i = 0; i < search->count; i++)
        work += 100 + pow(search->items[i].shares.count, 2);
    const int allowed = (int)CLAMP(STARTS_WORK / work, LEAST_STARTS, MOST_STARTS);
    for (int column = -1; column < MIN(columns, allowed); column++) {
        start_without(search, column);
        try_start(search, FIRST_STEPS);
    }
    for (int i = 0; i < allowed; i++) {
        start_at_random(search);
        try_start(search, FIRST_STEPS);
    }
}

// Gross faults can hide milder ones, so this is repeated without those that were found.
static bool try_quantiles(LtsSearch *search, Error *error) {
    static const double QUANTILES[] = {0.5, 0.1, 0.9};
    for (int round = 0; round < MOST_ROUNDS; round++) {
        const double before = search->best_cost;
        for (int i = 0; i < COUNT_OF(QUANTILES); i++) {
            start_at_quantile(search, QUANTILES[i]);
            concentrate(search, MOST_STEPS);
            if (!grow_subset(search, error))
                return false;
        }
        if (search->best_cost > before - 1)
            break;
    }
    return true;
}

static bool run_search(LtsSearch *search, Error *error) {
    SubsetFit *fit = search->fit;
    if (!grow_subset(search, error))
        return false;
    start_at_median(search);
    try_start(search, MOST_STEPS);
    try_many_starts(search);
    for (int i = 0; i < CANDIDATES && isfinite(search->candidates[i].trimmed); i++) {
        subset_fit_move(fit, search->candidates[i].shift);
        concentrate(search, MOST_STEPS);
        if (!grow_subset(search, error))
            return false;
    }
    if (!try_quantiles(search, error))
        return false;
    memcpy(fit->kept, search->best_kept, search->count);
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
    LtsSearch search = {.fit = fit,
                        .items = summaries->items,
                        .count = summaries->count,
                        .rank = fit->equations.rank,
                        .arena = arena,
                        .sizes = ARENA_ARRAY(arena, Weighted, summaries->count, error),
                        .plain = arena_copy(arena, fit->shift, shift_bytes, error),
                        .best_kept = arena_copy(arena, fit->kept, summaries->count, error),
                        .best_cost = INFINITY};
    bool ok = search.sizes && search.plain && search.best_kept;
    for (Candidate *each = search.candidates; ok && each < search.candidates + CANDIDATES; each++) {
        *each = (Candidate){INFINITY, arena_alloc(arena, shift_bytes, 1, error)};
        ok = each->shift != NULL;
    }
    if (!ok || !run_search(&search, error))
        return false;
    subset_fit_move(fit, search.plain);
    settle(fit);
    return true;
}
