#include "stats/bias/outliers/null_model.h"

#include "base/util.h"
#include "stats/bias/outliers/forward_search.h"
#include "stats/bias/outliers/median.h"

#include <math.h>

// Labels hold latent heats and cohesive energies. With a model, only its errors are left of those.
static const PopulationGaps POPULATION_GAPS[] = {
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

static SystemKind kind_of(int atoms, bool periodic) {
    return atoms <= FEW_ATOMS ? KIND_FEW_ATOMS : periodic ? KIND_PERIODIC : KIND_OPEN;
}

// Whether the summary is left out, and not for a known mistake.
static bool is_unexplained(const SubsetFit *fit, int index) {
    const Summary *summary = &fit->summaries->items[index];
    return !fit->kept[index] &&
           !is_known_mistake(summary->label, fit->residuals[index], summary->atoms);
}

static void measure_frames(NullModel *null_model, Weighted *scratch) {
    const SubsetFit *fit = null_model->fit;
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
    null_model->frame_spread = count ? weighted_quantile(scratch, count, freedom / 2) : 0;
    null_model->spread = hypot(null_model->frame_spread, fit->known.spread);
    null_model->frame_limit = fmax(
        chance_limit(frames, 1, freedom + MAX(fit->freedom - 1, 0), FALSE_ALARMS), FRAME_LIMIT);
}

// A system of few frames may stray further by chance than the fit allows for.
static bool strays(const NullModel *null_model, int index) {
    const SubsetFit *fit = null_model->fit;
    return is_unexplained(fit, index) &&
           fabs(fit->residuals[index]) >
               SYSTEM_LIMIT * null_model->frame_spread / sqrt(fit->summaries->items[index].frames);
}

// Returns the median of the values, and their standard deviation or that of the fit.
static double centre_of(const SubsetFit *fit, Weighted *values, int count, double *spread) {
    const double centre = median(values, count);
    for (int i = 0; i < count; i++)
        values[i].value = fabs(values[i].value - centre);
    *spread = fmax(MAD_TO_SIGMA * median(values, count), fit->known.spread);
    return centre;
}

// The residual that the systems within `gap` stay within, or 0 if they are fewer than `least`.
static double population_within(const NullModel *null_model, double gap, double least,
                                Weighted *scratch) {
    const SubsetFit *fit = null_model->fit;
    double total_weight = 0, spread = 0;
    int count = 0;
    for (int i = 0; i < fit->summaries->count; i++)
        if (strays(null_model, i) && fabs(fit->residuals[i]) <= gap) {
            scratch[count++] = (Weighted){fabs(fit->residuals[i]), 1};
            total_weight += fit->summaries->items[i].weight;
        }
    if (!count || total_weight + 1e-9 < least)
        return 0;
    const double centre = centre_of(fit, scratch, count, &spread);
    return CLAMP(centre + SYSTEM_LIMIT * spread, gap, POPULATION_MARGIN * gap);
}

static void find_populations(NullModel *null_model, Weighted *scratch) {
    const SubsetFit *fit = null_model->fit;
    const Summaries *summaries = fit->summaries;
    double kept[KINDS] = {0}, all_kept = 0;
    for (int i = 0; i < summaries->count; i++) {
        const Summary *summary = &summaries->items[i];
        const SystemKind kind = kind_of(summary->atoms, summary->periodic);
        null_model->kind_balance[kind] += summary->weight * (is_unexplained(fit, i) - fit->kept[i]);
        kept[kind] += summary->weight * fit->kept[i];
        all_kept += summary->weight * fit->kept[i];
        if (kept[kind] > kept[null_model->usual_kind])
            null_model->usual_kind = kind;
    }
    const double least = fmin(POPULATION_SHARE * summaries->systems, POPULATION_SYSTEMS);
    const double phase = population_within(null_model, null_model->gaps.phase, least, scratch);
    null_model->population = fmax(phase, population_within(null_model, null_model->gaps.half,
                                                           LIKE_SHARE * all_kept, scratch));
}

// The residuals that a system may have for being of another kind than the usual one, if most of its
// kind are far from the fit. Size alone explains none.
static Range kind_range(const NullModel *null_model, int atoms, bool periodic) {
    const SystemKind kind = kind_of(atoms, periodic), usual = null_model->usual_kind;
    const int typical = null_model->fit->summaries->typical_atoms;
    if (kind == usual || null_model->kind_balance[kind] < 0 ||
        (MIN(kind, usual) == KIND_FEW_ATOMS &&
         MAX(atoms, typical) < OTHER_SIZE * MIN(atoms, typical)))
        return (Range){0};
    const double most = null_model->gaps.kind;
    if (null_model->mode == MODE_CHANGE) // a model can err either way
        return (Range){-most, most};
    // Molecules lie above a bulk, by the share of their atoms that is at the surface.
    return kind < usual ? (Range){0, most / cbrt(atoms)} : (Range){-most / cbrt(typical), 0};
}

static bool is_of_other_kind(const NullModel *null_model, int index) {
    const Summary *summary = &null_model->fit->summaries->items[index];
    return range_holds(kind_range(null_model, summary->atoms, summary->periodic),
                       null_model->fit->residuals[index]);
}

// Being of another kind does not explain a residual that as many of the usual kind have too.
static Range shared_offset(const NullModel *null_model, int sign, Weighted *scratch) {
    const SubsetFit *fit = null_model->fit;
    int count = 0, balance = 0;
    for (int i = 0; i < fit->summaries->count; i++) {
        const double size = sign * fit->residuals[i];
        if (strays(null_model, i) && size > null_model->population &&
            size <= null_model->gaps.kind && !is_of_other_kind(null_model, i))
            scratch[count++] = (Weighted){fit->residuals[i], 1};
    }
    if (!count)
        return (Range){0};
    double spread = 0;
    const double centre = centre_of(fit, scratch, count, &spread);
    const Range range = {centre - SYSTEM_LIMIT * spread, centre + SYSTEM_LIMIT * spread};
    for (int i = 0; i < fit->summaries->count; i++)
        if (strays(null_model, i) && range_holds(range, fit->residuals[i]))
            balance += is_of_other_kind(null_model, i) ? -1 : 1;
    return balance >= 0 ? range : (Range){0};
}

static ColumnState column_state(const SubsetFit *fit, int column) {
    int kept = 0, left_out = 0, gross = 0, zeros_kept = 0, zeros_left_out = 0;
    for (int i = 0; i < fit->summaries->count; i++) {
        const DesignRow shares = fit->summaries->items[i].shares;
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

bool null_model_open(NullModel *null_model, const SubsetFit *fit, Mode mode, Arena *arena,
                     Error *error) {
    const Summaries *summaries = fit->summaries;
    const size_t columns = summaries->columns;
    *null_model = (NullModel){.fit = fit,
                              .mode = mode,
                              .gaps = POPULATION_GAPS[mode],
                              .unchecked = ARENA_ARRAY(arena, double, columns *columns, error),
                              .columns = ARENA_ARRAY(arena, ColumnState, columns, error),
                              .scratch.shares.terms = ARENA_ARRAY(arena, Term, columns, error)};
    Weighted *scratch = ARENA_ARRAY(arena, Weighted, summaries->count, error);
    if (!null_model->unchecked || !null_model->columns || !null_model->scratch.shares.terms ||
        !scratch)
        return false;
    for (int i = 0; i < summaries->count && null_model->unchecked_count < (int)columns; i++)
        if (fit->kept[i] && fit->leverages[i] > FULL_LEVERAGE && isfinite(fit->leverages[i]))
            normal_equations_influence(&fit->equations, summaries->items[i].shares,
                                       null_model->unchecked +
                                           columns * null_model->unchecked_count++);
    for (int column = 0; column < summaries->columns; column++)
        null_model->columns[column] = column_state(fit, column);
    measure_frames(null_model, scratch);
    find_populations(null_model, scratch);
    null_model->offsets[0] = shared_offset(null_model, -1, scratch);
    null_model->offsets[1] = shared_offset(null_model, 1, scratch);
    return true;
}

// Among few systems the limit is wide, and a fault that stays in the fit draws it near and widens
// the spread. So a system is cleared by its distance from the fit to the others.
static void limit_clearance(const SubsetFit *fit, double leverage, InlierBounds *bounds) {
    bounds->clear = bounds->suspect = INFINITY;
    if (bounds->tolerance.limit <= SYSTEM_LIMIT && fit->freedom >= AMPLE_FREEDOM)
        return;
    // The share of that distance which shows in the residual.
    const double shown = fmax(1 - leverage, 1 - FULL_LEVERAGE), large = fit->summaries->large;
    const double limit = SYSTEM_LIMIT * SYSTEM_LIMIT;
    const double apart = sqrt(shown * fit->squares * limit / (limit + fit->freedom - 1));
    if (fit->freedom > 2)
        bounds->suspect =
            fmax(apart, shown * large) * size_allowance(fit->summaries, bounds->atoms);
    bounds->clear =
        fmin(fmax(apart, shown * LEAST_DOUBT), shown * large - 2 * sqrt(shown) * fit->known.spread);
}

InlierBounds null_model_bounds(NullModel *null_model, const Composition *composition,
                               bool periodic) {
    const SubsetFit *fit = null_model->fit;
    Summary *summary = &null_model->scratch;
    const double pinned = summaries_describe(fit->summaries, composition, summary);
    const DesignRow shares = summary->shares;
    const double leverage = normal_equations_leverage(&fit->equations, shares);
    InlierBounds bounds = {.atoms = summary->atoms,
                           .target = pinned + design_row_dot(shares, fit->shift),
                           .tolerance = subset_fit_tolerance(fit, summary, leverage),
                           .determined = isfinite(leverage)};
    // With one degree of freedom a fault shows, but not which system has it.
    bounds.checked = bounds.determined && isfinite(bounds.tolerance.limit) &&
                     (fit->freedom > 1 || fit->kept_count < fit->summaries->count);
    for (size_t i = 0; bounds.checked && i < (size_t)null_model->unchecked_count; i++)
        bounds.checked =
            fabs(design_row_dot(shares, null_model->unchecked + i * fit->equations.size)) *
                sqrt(1 - FULL_LEVERAGE) <
            LEAST_DEPENDENCE * sqrt(1 + leverage);

    bool other_types = shares.count < composition->type_count;
    for (int i = 0; i < shares.count; i++) {
        other_types |= null_model->columns[shares.terms[i].column] == COLUMN_VARIED;
        bounds.disputed |= null_model->columns[shares.terms[i].column] == COLUMN_DISPUTED;
    }
    bounds.kind = kind_range(null_model, bounds.atoms, periodic);
    bounds.population = other_types ? null_model->gaps.kind : null_model->population;
    if (fit->summaries->systems <= POLYMORPH_SYSTEMS && subset_fit_keeps_formula(fit, summary))
        bounds.polymorph = null_model->gaps.polymorph;
    limit_clearance(fit, leverage, &bounds);
    return bounds;
}

bool null_model_allows(const NullModel *null_model, const InlierBounds *bounds, double residual) {
    return fabs(residual) <= bounds->population ||
           (range_holds(bounds->kind, residual) &&
            !range_holds(null_model->offsets[residual > 0], residual));
}
