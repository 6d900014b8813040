#include "stats/expectation.h"

#include "base/util.h"
#include "stats/forward_search.h"
#include "stats/median.h"

#include <math.h>

// Labels hold latent heats and cohesive energies. With a model, only its errors are left of those.
static const Variety VARIETIES[] = {
    [MODE_SET] = {.phase = 0.75, .kind = 10}, [MODE_CHANGE] = {.phase = 0.05, .kind = 0.2}};
enum {
    POPULATION_SYSTEMS = 10, // are a population whatever their share
    OUTNUMBERING = 3,        // how many times more of a type's systems are left out than kept
};
#define OTHER_SIZE 2.5        // times the usual atoms, or that much fewer
#define POPULATION_MARGIN 1.3 // so that the limit does not cut a population in two
#define GROSS 1.0             // eV per atom

static int size_bin(int atoms) {
    return (int)(4 * log2(atoms));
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
    expectations->frame_limit =
        fmax(chance_limit(frames, 1, freedom + MAX(fit->freedom - 1, 0)), FRAME_LIMIT);
}

// A system of few frames may stray further by chance than the fit allows for.
static bool strays(const Expectations *expectations, int index) {
    const SubsetFit *fit = expectations->fit;
    return is_unexplained(fit, index) &&
           fabs(fit->residuals[index]) > SYSTEM_LIMIT * expectations->frame_spread /
                                             sqrt(fit->summaries->items[index].frames);
}

static void find_population(Expectations *expectations, Weighted *scratch) {
    const SubsetFit *fit = expectations->fit;
    const Summaries *summaries = fit->summaries;
    const double phase = expectations->variety.phase;
    double votes = 0;
    int count = 0;
    for (int i = 0; i < summaries->count; i++) {
        const Summary *summary = &summaries->items[i];
        if (fit->kept[i] || is_unexplained(fit, i))
            expectations->size_balance[size_bin(summary->atoms)] +=
                fit->kept[i] ? -summary->vote : summary->vote;
        if (strays(expectations, i) && fabs(fit->residuals[i]) <= phase) {
            scratch[count++] = (Weighted){fabs(fit->residuals[i]), 1};
            votes += summary->vote;
        }
    }
    if (!count || votes + 1e-9 < fmin(POPULATION_SHARE * summaries->systems, POPULATION_SYSTEMS))
        return;
    const double centre = median(scratch, count);
    for (int i = 0; i < count; i++)
        scratch[i].value = fabs(scratch[i].value - centre);
    const double spread = fmax(1.4826 * median(scratch, count), fit->known.spread);
    expectations->population =
        CLAMP(centre + SYSTEM_LIMIT * spread, phase, POPULATION_MARGIN * phase);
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
            gram_influence(&fit->gram, summaries->items[i].shares,
                           expectations->unchecked + columns * expectations->unchecked_count++);
    for (int column = 0; column < summaries->columns; column++)
        expectations->columns[column] = column_state(fit, column);
    measure_frames(expectations, scratch);
    find_population(expectations, scratch);
    return true;
}

// Whether the size is far from the usual one, and most systems of about that size are left out.
static bool is_other_size(const Expectations *expectations, int atoms) {
    const int usual = expectations->fit->summaries->typical_atoms;
    if (atoms < OTHER_SIZE * usual && usual < OTHER_SIZE * atoms)
        return false;
    double balance = 0;
    for (int bin = size_bin(atoms), i = MAX(bin - 2, 0); i <= MIN(bin + 2, SIZE_BINS - 1); i++)
        balance += expectations->size_balance[i];
    return balance >= 0;
}

Expectation expectation_of(Expectations *expectations, const Composition *composition) {
    const SubsetFit *fit = expectations->fit;
    Summary *summary = &expectations->scratch;
    const double pinned = summaries_describe(fit->summaries, composition, summary);
    const Shares shares = summary->shares;
    const double leverage = gram_leverage(&fit->gram, shares);
    Expectation found = {.atoms = summary->atoms,
                         .target = pinned + shares_dot(shares, fit->shift),
                         .tolerance = subset_fit_tolerance(fit, summary, leverage),
                         .determined = isfinite(leverage)};
    // With one degree of freedom a fault shows, but not which system has it.
    found.checked = found.determined && isfinite(found.tolerance.limit) &&
                    (fit->freedom > 1 || fit->kept_count < fit->summaries->count);
    for (size_t i = 0; found.checked && i < (size_t)expectations->unchecked_count; i++)
        found.checked = fabs(shares_dot(shares, expectations->unchecked + i * fit->gram.size)) *
                            sqrt(1 - FULL_LEVERAGE) <
                        LEAST_DEPENDENCE * sqrt(1 + leverage);

    bool other_types = shares.count < composition->type_count;
    for (int i = 0; i < shares.count; i++) {
        other_types |= expectations->columns[shares.terms[i].column] == COLUMN_VARIED;
        found.disputed |= expectations->columns[shares.terms[i].column] == COLUMN_DISPUTED;
    }
    // Binding lowers the labels, so molecules lie above a bulk. A model can err either way.
    const bool other_size = is_other_size(expectations, found.atoms);
    const bool either = other_types || (other_size && expectations->mode == MODE_CHANGE);
    const bool small = found.atoms < fit->summaries->typical_atoms;
    const double near = expectations->population, far = fmax(near, expectations->variety.kind);
    found.below = either || (other_size && !small) ? -far : -near;
    found.above = either || (other_size && small) ? far : near;
    return found;
}
