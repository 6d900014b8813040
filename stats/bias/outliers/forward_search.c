#include "stats/bias/outliers/forward_search.h"

#include "base/util.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MOST_CORRECTIONS = 24, MOST_TRIED_STEPS = 32 };
#define SURE_LIMIT 3.0 // in standard deviations: summaries within it join together

// A summary whose fitted value moves along a direction of the shift.
typedef struct {
    int index;
    double slope;
} Dependent;

typedef struct {
    SubsetFit *fit;
    const Summary *items;
    int count;
    double *studentised, *direction;
    bool *pruned, *moved, *taken;
    int *balance; // for each column: the summaries left out, less those kept
    Dependent *dependents;
    int dependent_count;
} ForwardSearch;

// Takes in the nearest summaries that chance could have put where they are, if their studentised
// residuals are at most `most`.
static bool grow(ForwardSearch *search, double most) {
    SubsetFit *fit = search->fit;
    double nearest = INFINITY;
    for (int i = 0; i < search->count; i++) {
        const Summary *summary = &search->items[i];
        search->studentised[i] = INFINITY;
        if (fit->kept[i] || isinf(fit->leverages[i]))
            continue;
        Tolerance tolerance = subset_fit_tolerance(fit, summary, fit->leverages[i]);
        double studentised = fabs(fit->residuals[i]) / tolerance.spread;
        if (fit->freedom > 0 && is_known_mistake(summary->label, fit->residuals[i], summary->atoms))
            tolerance.limit = SYSTEM_LIMIT;
        if (studentised <= fmin(tolerance.limit, most))
            nearest = fmin(nearest, search->studentised[i] = studentised);
    }
    for (int i = 0; isfinite(nearest) && i < search->count; i++)
        fit->kept[i] |= search->studentised[i] <= fmax(SURE_LIMIT, 1.5 * nearest);
    return isfinite(nearest);
}

// Takes in summaries of which the fit says nothing. Each fixes other directions, so none affects
// another.
static bool raise_rank(ForwardSearch *search) {
    SubsetFit *fit = search->fit;
    const NormalEquations *equations = &fit->equations;
    bool any = false;
    memset(search->taken, 0, equations->size);
    for (int i = 0; i < search->count; i++) {
        const DesignRow shares = search->items[i].shares;
        bool joins = !fit->kept[i] && isinf(fit->leverages[i]);
        for (int j = 0; joins && j < equations->size - equations->rank; j++)
            joins = !search->taken[j] || !normal_equations_is_open_along(equations, shares, j);
        for (int j = 0; joins && j < equations->size - equations->rank; j++)
            search->taken[j] |= normal_equations_is_open_along(equations, shares, j);
        fit->kept[i] |= joins;
        any |= joins;
    }
    return any;
}

// Leaves out the summary that lies furthest from the fit to the others, for grow() to test again.
static bool prune(ForwardSearch *search) {
    SubsetFit *fit = search->fit;
    int worst = -1;
    double most = 0;
    for (int i = 0; i < search->count; i++) {
        if (!fit->kept[i] || search->pruned[i] || fit->leverages[i] > FULL_LEVERAGE)
            continue;
        double squares = fit->residuals[i] * fit->residuals[i] / (1 - fit->leverages[i]);
        if (squares > most) {
            most = squares;
            worst = i;
        }
    }
    if (worst < 0 || fit->freedom < 2)
        return false;
    double others = sqrt(fmax(fit->squares - most, 0) / (fit->freedom - 1));
    if (sqrt(most) <= SYSTEM_LIMIT * sized_spread(fit->summaries, fmax(others, LEAST_SPREAD),
                                                  search->items[worst].atoms))
        return false;
    fit->kept[worst] = false;
    search->pruned[worst] = true;
    return true;
}

// 1 if the summary fits after the step. A known mistake supports the step too, but less.
static double support(const ForwardSearch *search, Dependent dependent, double step) {
    const SubsetFit *fit = search->fit;
    const Summary *summary = &search->items[dependent.index];
    const double residual = fit->residuals[dependent.index] - step * dependent.slope;
    const double limit = SYSTEM_LIMIT * sqrt(1 + fit->leverages[dependent.index]) *
                         sized_spread(fit->summaries, fit->known.spread, summary->atoms);
    return fabs(residual) <= limit
               ? 1
               : 0.5 * is_known_mistake(summary->label, residual, summary->atoms);
}

static double total_support(const ForwardSearch *search, double step) {
    double total = 0;
    for (int i = 0; i < search->dependent_count; i++)
        total += support(search, search->dependents[i], step);
    return total;
}

// Tries the steps along the direction that would each fit a summary that is left out.
static bool step_along(ForwardSearch *search) {
    SubsetFit *fit = search->fit;
    search->dependent_count = 0;
    for (int i = 0; i < search->count; i++) {
        double slope = design_row_dot(search->items[i].shares, search->direction);
        if (fabs(slope) < LEAST_DEPENDENCE || isinf(fit->leverages[i]))
            continue;
        if (search->moved[i])
            return false; // its residual is out of date
        search->dependents[search->dependent_count++] = (Dependent){i, slope};
    }
    double best = 0, most = total_support(search, 0);
    for (int i = 0, tried = 0; i < search->dependent_count && tried < MOST_TRIED_STEPS; i++) {
        const Dependent each = search->dependents[i];
        if (fit->kept[each.index])
            continue;
        tried++;
        double step = fit->residuals[each.index] / each.slope, total = total_support(search, step);
        if (total > most) {
            most = total;
            best = step;
        }
    }
    for (int i = 0; best != 0 && i < search->dependent_count; i++) {
        const Dependent each = search->dependents[i];
        fit->kept[each.index] = support(search, each, best) == 1;
        search->moved[each.index] = true;
    }
    return best != 0;
}

// A fault can be kept because it alone fixes a rare type. Here it gives way to summaries that agree
// with each other.
static bool exchange(ForwardSearch *search) {
    const SubsetFit *fit = search->fit;
    const int columns = fit->equations.size;
    bool any = false;
    memset(search->moved, 0, (unsigned)search->count);
    memset(search->balance, 0, columns * sizeof *search->balance);
    for (int i = 0; i < search->count; i++) {
        const DesignRow shares = search->items[i].shares;
        for (int j = 0; j < shares.count; j++)
            search->balance[shares.terms[j].column] += fit->kept[i] ? -1 : 1;
        if (fit->kept[i] && !search->moved[i] && fit->leverages[i] > FULL_LEVERAGE) {
            normal_equations_influence(&fit->equations, shares, search->direction);
            any |= step_along(search);
        }
    }
    for (int column = 0; column < columns; column++) {
        if (search->balance[column] < 0)
            continue;
        memset(search->direction, 0, columns * sizeof *search->direction);
        search->direction[column] = 1;
        any |= step_along(search);
    }
    return any;
}

bool forward_search(SubsetFit *fit, Arena *arena, Error *error) {
    const ArenaMark mark = arena->top;
    const int count = fit->summaries->count, columns = fit->equations.size;
    ForwardSearch search = {.fit = fit,
                            .items = fit->summaries->items,
                            .count = count,
                            .studentised = ARENA_ARRAY(arena, double, count, error),
                            .direction = ARENA_ARRAY(arena, double, columns, error),
                            .pruned = ARENA_ZEROED(arena, bool, count, error),
                            .moved = ARENA_ARRAY(arena, bool, count, error),
                            .taken = ARENA_ARRAY(arena, bool, columns, error),
                            .balance = ARENA_ARRAY(arena, int, columns, error),
                            .dependents = ARENA_ARRAY(arena, Dependent, count, error)};
    if (!search.studentised || !search.direction || !search.pruned || !search.moved ||
        !search.taken || !search.balance || !search.dependents)
        return false;
    // Doubtful summaries come last, since each widens the spread for the next. Only corrections
    // leave any out, so the search ends.
    for (int corrections = MOST_CORRECTIONS;;) {
        subset_fit_kept(fit);
        const bool pruned = corrections && prune(&search);
        if (!pruned && grow(&search, SURE_LIMIT))
            continue;
        if (pruned || (corrections && exchange(&search)))
            corrections--;
        else if (!raise_rank(&search) && !grow(&search, DBL_MAX))
            break;
    }
    arena_rewind(arena, mark);
    return true;
}
