#include "stats/bias/outliers/expectation.h"

#include "base/util.h"
#include "stats/bias/outliers/forward_search.h"
#include "stats/bias/outliers/median.h"

#include <math.h>

// Labels hold latent heats and cohesive energies. With a model, only its errors are left of those.
static const Variety VARIETIES[] = {
    [MODE_SET] = {.polymorph = 0.2, .phase = 0.75, .half = 1.5, .kind = 10},
    [MODE_CHANGE] = {.polymorph = 0, .phase = 0.05, .half = 0.05, .kind = 0.2}};
enum {
    POPULATION_SYSTEMS = 10, // are a population whatever their share
    OUTNUMBERING = 3,        // how many times more of a type's systems are left out than kept
    FEW_ATOMS = 10,
    POLYMORPH_SYSTEMS = 20, // among more, a second phase would have several
};
#define OTHER_SIZE 2.5        // times the usual atoms, or that much fewer
#define POPULATION_MARGIN 1.3 // so that the limit does not cut a population in two
#define LIKE_SHARE 0.75       // of the kept systems, for a population to be about as large
#define LEAST_DOUBT 0.01      // eV per atom
#define GROSS 1.0             // eV per atom

static Kind kind_of(int atoms, bool periodic) {
    return atoms <= FEW_ATOMS ? KIND_FEW_ATOMS : periodic ? KIND_PERIODIC : KIND_OPEN;
}

// Whether the summary is left out, and not for a known mistake.
static bool is_unexplained(const SubsetFit *fit, int index) {
    const Summary *summary = &fit->summaries->items[index];
    return !fit->kept[index] &&
           !is_known_mistake(summary->label, fit->residuals[index], summary->atoms);
}

static void measure_frames(Expectations *expectations, Weighted *scratch) {
    const SubsetFit *fit = expectations->fit;
    double frames = 0, freedom = 0;
    int count = 0;
    for (int i = 0; i < fit->summaries->count; i++) {
        const Summary *summary = &fit->summaries->items[i];
        frames += summary->frames;
        if (fit->kept[i] && summary->frames > 2) {
            // A median distance is about half as efficient as a standard deviation.
            scratch[count] = (Weighted){summary->spread, fmin(summary->frames - 1, 20) / 2};
            freedom += scratch[count++].weight;
        }
    }
    expectations->frame_spread = count ? weighted_quantile(scratch, count, freedom / 2) : 0;
    expectations->spread = hypot(expectations->frame_spread, fit->known.spread);
    expectations->frame_limit = fmax(
        chance_limit(frames, 1, freedom + MAX(fit->freedom - 1, 0), FALSE_ALARMS), FRAME_LIMIT);
}

// A system of few frames may stray further by chance than the fit allows for.
static bool strays(const Expectations *expectations, int index) {
    const SubsetFit *fit = expectations->fit;
    return is_unexplained(fit, index) &&
           fabs(fit->residuals[index]) > SYSTEM_LIMIT * expectations->frame_spread /
                                             sqrt(fit->summaries->items[index].frames);
}

// Returns the median of the values, and their standard deviation or that of the fit.
static double centre_of(const SubsetFit *fit, Weighted *values, int count, double *spread) {
    const double centre = median(values, count);
    for (int i = 0; i < count; i++)
        values[i].value = fabs(values[i].value - centre);
    *spread = fmax(1.4826 * median(values, count), fit->known.spread);
    return centre;
}

// The residual that the systems within `reach` stay within, or 0 if they are fewer than `least`.
static double population_within(const Expectations *expectations, double reach, double least,
                                Weighted *scratch) {
    const SubsetFit *fit = expectations->fit;
    double votes = 0, spread = 0;
    int count = 0;
    for (int i = 0; i < fit->summaries->count; i++)
        if (strays(expectations, i) && fabs(fit->residuals[i]) <= reach) {
            scratch[count++] = (Weighted){fabs(fit->residuals[i]), 1};
            votes += fit->summaries->items[i].vote;
        }
    if (!count || votes + 1e-9 < least)
        return 0;
    const double centre = centre_of(fit, scratch, count, &spread);
    return CLAMP(centre + SYSTEM_LIMIT * spread, reach, POPULATION_MARGIN * reach);
}

static void find_populations(Expectations *expectations, Weighted *scratch) {
    const SubsetFit *fit = expectations->fit;
    const Summaries *summaries = fit->summaries;
    double kept[KINDS] = {0}, all_kept = 0;
    for (int i = 0; i < summaries->count; i++) {
        const Summary *summary = &summaries->items[i];
        const Kind kind = kind_of(summary->atoms, summary->periodic);
        expectations->kind_balance[kind] += summary->vote * (is_unexplained(fit, i) - fit->kept[i]);
        kept[kind] += summary->vote * fit->kept[i];
        all_kept += summary->vote * fit->kept[i];
        if (kept[kind] > kept[expectations->usual_kind])
            expectations->usual_kind = kind;
    }
    const double least = fmin(POPULATION_SHARE * summaries->systems, POPULATION_SYSTEMS);
    const double phase =
        population_within(expectations, expectations->variety.phase, least, scratch);
    expectations->population =
        fmax(phase, population_within(expectations, expectations->variety.half,
                                      LIKE_SHARE * all_kept, scratch));
}

// The residuals that a system may have for being of another kind than the usual one, if most of its
// kind are far from the fit. Size alone explains none.
static Range kind_range(const Expectations *expectations, int atoms, bool periodic) {
    const Kind kind = kind_of(atoms, periodic), usual = expectations->usual_kind;
    const int typical = expectations->fit->summaries->typical_atoms;
    if (kind == usual || expectations->kind_balance[kind] < 0 ||
        (MIN(kind, usual) == KIND_FEW_ATOMS &&
         MAX(atoms, typical) < OTHER_SIZE * MIN(atoms, typical)))
        return (Range){0};
    const double most = expectations->variety.kind;
    if (expectations->mode == MODE_CHANGE) // a model can err either way
        return (Range){-most, most};
    // Molecules lie above a bulk, by the share of their atoms that is at the surface.
    return kind < usual ? (Range){0, most / cbrt(atoms)} : (Range){-most / cbrt(typical), 0};
}

static bool is_of_other_kind(const Expectations *expectations, int index) {
    const Summary *summary = &expectations->fit->summaries->items[index];
    return range_holds(kind_range(expectations, summary->atoms, summary->periodic),
                       expectations->fit->residuals[index]);
}

// Being of another kind does not explain a residual that as many of the usual kind have too.
static Range shared_offset(const Expectations *expectations, int sign, Weighted *scratch) {
    const SubsetFit *fit = expectations->fit;
    int count = 0, balance = 0;
    for (int i = 0; i < fit->summaries->count; i++) {
        const double size = sign * fit->residuals[i];
        if (strays(expectations, i) && size > expectations->population &&
            size <= expectations->variety.kind && !is_of_other_kind(expectations, i))
            scratch[count++] = (Weighted){fit->residuals[i], 1};
    }
    if (!count)
        return (Range){0};
    double spread = 0;
    const double centre = centre_of(fit, scratch, count, &spread);
    const Range range = {centre - SYSTEM_LIMIT * spread, centre + SYSTEM_LIMIT * spread};
    for (int i = 0; i < fit->summaries->count; i++)
        if (strays(expectations, i) && range_holds(range, fit->residuals[i]))
            balance += is_of_other_kind(expectations, i) ? -1 : 1;
    return balance >= 0 ? range : (Range){0};
}

static ColumnState column_state(const SubsetFit *fit, int column) {
    int kept = 0, left_out = 0, gross = 0, zeros_kept = 0, zeros_left_out = 0;
    for (int i = 0; i < fit->summaries->count; i++) {
        const Shares shares = fit->summaries->items[i].shares;
        for (int j = 0; j < shares.count; j++) {
            if (shares.terms[j].column != column)
                continue;
            bool unexplained = is_unexplained(fit, i);
            kept += fit->kept[i];
            left_out += unexplained;
            if (fit->summaries->items[i].label == 0)
                ++*(fit->kept[i] ? &zeros_kept : &zeros_left_out);
            gross += unexplained && fabs(fit->residuals[i]) > GROSS;
        }
    }
    if (zeros_kept == kept && zeros_left_out > 0)
        return COLUMN_DISPUTED;
    if (left_out <= MAX(kept, 1))
        return COLUMN_USUAL;
    return 2 * gross <= left_out            ? COLUMN_VARIED
           : left_out > OUTNUMBERING * kept ? COLUMN_DISPUTED
                                            : COLUMN_USUAL;
}

bool expectations_open(Expectations *expectations, const SubsetFit *fit, Mode mode, Arena *arena,
                       Error *error) {
    const Summaries *summaries = fit->summaries;
    const size_t columns = summaries->columns;
    *expectations =
        (Expectations){.fit = fit,
                       .mode = mode,
                       .variety = VARIETIES[mode],
                       .unchecked = ARENA_ARRAY(arena, double, columns *columns, error),
                       .columns = ARENA_ARRAY(arena, ColumnState, columns, error),
                       .scratch.shares.terms = ARENA_ARRAY(arena, Term, columns, error)};
    Weighted *scratch = ARENA_ARRAY(arena, Weighted, summaries->count, error);
    if (!expectations->unchecked || !expectations->columns || !expectations->scratch.shares.terms ||
        !scratch)
        return false;
    for (int i = 0; i < summaries->count && expectations->unchecked_count < (int)columns; i++)
        if (fit->kept[i] && fit->leverages[i] > FULL_LEVERAGE && isfinite(fit->leverages[i]))
            normal_equations_influence(&fit->equations, summaries->items[i].shares,
                                       expectations->unchecked +
                                           columns * expectations->unchecked_count++);
    for (int column = 0; column < summaries->columns; column++)
        expectations->columns[column] = column_state(fit, column);
    measure_frames(expectations, scratch);
    find_populations(expectations, scratch);
    expectations->offsets[0] = shared_offset(expectations, -1, scratch);
    expectations->offsets[1] = shared_offset(expectations, 1, scratch);
    return true;
}

// Among few systems the limit is wide, and a fault that stays in the fit draws it near and widens
// the spread. So a system is cleared by its distance from the fit to the others.
static void limit_clearance(const SubsetFit *fit, double leverage, Expectation *found) {
    found->clear = found->suspect = INFINITY;
    if (found->tolerance.limit <= SYSTEM_LIMIT && fit->freedom >= AMPLE_FREEDOM)
        return;
    // The share of that distance which shows in the residual.
    const double shown = fmax(1 - leverage, 1 - FULL_LEVERAGE), large = fit->summaries->large;
    const double limit = SYSTEM_LIMIT * SYSTEM_LIMIT;
    const double apart = sqrt(shown * fit->squares * limit / (limit + fit->freedom - 1));
    if (fit->freedom > 2)
        found->suspect = fmax(apart, shown * large) * size_allowance(fit->summaries, found->atoms);
    found->clear =
        fmin(fmax(apart, shown * LEAST_DOUBT), shown * large - 2 * sqrt(shown) * fit->known.spread);
}

Expectation expectation_of(Expectations *expectations, const Composition *composition,
                           bool periodic) {
    const SubsetFit *fit = expectations->fit;
    Summary *summary = &expectations->scratch;
    const double pinned = summaries_describe(fit->summaries, composition, summary);
    const Shares shares = summary->shares;
    const double leverage = normal_equations_leverage(&fit->equations, shares);
    Expectation found = {.atoms = summary->atoms,
                         .target = pinned + shares_dot(shares, fit->shift),
                         .tolerance = subset_fit_tolerance(fit, summary, leverage),
                         .determined = isfinite(leverage)};
    // With one degree of freedom a fault shows, but not which system has it.
    found.checked = found.determined && isfinite(found.tolerance.limit) &&
                    (fit->freedom > 1 || fit->kept_count < fit->summaries->count);
    for (size_t i = 0; found.checked && i < (size_t)expectations->unchecked_count; i++)
        found.checked =
            fabs(shares_dot(shares, expectations->unchecked + i * fit->equations.size)) *
                sqrt(1 - FULL_LEVERAGE) <
            LEAST_DEPENDENCE * sqrt(1 + leverage);

    bool other_types = shares.count < composition->type_count;
    for (int i = 0; i < shares.count; i++) {
        other_types |= expectations->columns[shares.terms[i].column] == COLUMN_VARIED;
        found.disputed |= expectations->columns[shares.terms[i].column] == COLUMN_DISPUTED;
    }
    found.kind = kind_range(expectations, found.atoms, periodic);
    found.population = other_types ? expectations->variety.kind : expectations->population;
    if (fit->summaries->systems <= POLYMORPH_SYSTEMS && subset_fit_keeps_formula(fit, summary))
        found.polymorph = expectations->variety.polymorph;
    limit_clearance(fit, leverage, &found);
    return found;
}

bool expectation_allows(const Expectations *expectations, const Expectation *expected,
                        double residual) {
    return fabs(residual) <= expected->population ||
           (range_holds(expected->kind, residual) &&
            !range_holds(expectations->offsets[residual > 0], residual));
}
