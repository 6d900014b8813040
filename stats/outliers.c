// A wild frame bends the fit, and good frames then look bad. So frames are judged against a fit
// that leaves the wild ones out, and by a spread that is taken from the median.
#include "stats/outliers.h"

#include "base/util.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_REFITS = 8, SIZE_BINS = 1024, BINS_PER_OCTAVE = 16 };
#define FRAME_LIMIT 8.0   // in spreads
#define SYSTEM_LIMIT 6.0  // the same, for a system's median
#define LEAST_SPREAD 1e-5 // eV per atom, which the networks are exact to

typedef struct {
    int64_t frames;
    int64_t beyond; // frames above its limit, less those below
    double sum;     // of the residuals, each clipped at the frames' limit; later without clipping
    bool listed;
} SystemSum;

typedef struct {
    const FitSpec *fit;
    Spill *spill;
    Findings *findings;
    // For each type, what is taken from a target: by the fit that judges, by the result, and
    // before.
    double judging[MAX_TYPES], after[MAX_TYPES], before[MAX_TYPES], bias[MAX_TYPES];
    double expected; // for the frames of the run, by the fit that judges
    SystemSum *systems;
    double system_spread;
} Judge;

static double sum_over_atoms(const Judge *judge, const double *by_type) {
    const Composition *composition = &judge->spill->composition;
    double sum = 0;
    for (int i = 0; i < composition->type_count; i++)
        sum += composition->types[i].count * by_type[composition->types[i].type];
    return sum;
}

// Reads the next frame, and sets its residual per atom.
static bool next(Judge *judge, SpilledFrame *frame, double *residual, bool *starts_run) {
    if (!spill_next(judge->spill, frame, starts_run))
        return false;
    if (*starts_run)
        judge->expected = sum_over_atoms(judge, judge->judging);
    *residual = (frame->target - judge->expected) / MAX(judge->spill->composition.atoms, 1);
    return true;
}

#define FOR_EACH_FRAME(judge)                                                                      \
    SpilledFrame frame;                                                                            \
    double residual = 0;                                                                           \
    for (bool starts_run = false; next(judge, &frame, &residual, &starts_run);)

static void take_shifts(const Judge *judge, const Result *result, double *shifts) {
    for (int i = 0; i < result->type_count; i++) {
        const TypeResult *type = &result->types[i];
        if (type->status != TYPE_ABSENT && type->status != TYPE_EXCLUDED)
            shifts[judge->fit->type_order[i]] =
                type->bias - (result->mode == MODE_CHANGE ? type->old_bias : 0);
    }
}

// Sizes are counted on a logarithmic scale, which gives the median to 4%.
typedef struct {
    int64_t counts[SIZE_BINS], total;
} Sizes;

static void sizes_add(Sizes *sizes, double value) {
    double ratio = fmax(fabs(value) / LEAST_SPREAD, 1);
    uint64_t bits = 0;
    memcpy(&bits, &ratio, sizeof bits);
    sizes->counts[MIN((bits >> 48) - 1023 * BINS_PER_OCTAVE, SIZE_BINS - 1)]++;
    sizes->total++;
}

// The standard deviation of a normal distribution with that median size.
static double sizes_spread(const Sizes *sizes) {
    int bin = 0;
    for (int64_t below = sizes->counts[0]; 2 * below < sizes->total;)
        below += sizes->counts[++bin];
    return 1.4826 * LEAST_SPREAD *
           ldexp(1 + (bin % BINS_PER_OCTAVE + 0.5) / BINS_PER_OCTAVE, bin / BINS_PER_OCTAVE);
}

static bool measure_spread(Judge *judge, Error *error) {
    Sizes sizes = {0};
    FOR_EACH_FRAME(judge) {
        sizes_add(&sizes, residual);
    }
    judge->findings->spread = sizes_spread(&sizes);
    return spill_rewind(judge->spill, error);
}

// Fits the frames within the limit, and counts the others.
static bool refit(Judge *judge, Budget *budget, int64_t *left_out, Error *error) {
    Arena arena = {.budget = budget};
    Tally *tally = ARENA_ZEROED(&arena, Tally, 1, error);
    bool ok = tally != NULL;
    if (ok) {
        tally->arena = &arena;
        tally->excluded = judge->fit->model ? judge->fit->model->excluded : NULL;
    }
    *left_out = 0;
    FOR_EACH_FRAME(judge) {
        ok = ok && (!starts_run || tally_start(tally, &judge->spill->composition, error));
        if (ok && fabs(residual) <= FRAME_LIMIT * judge->findings->spread)
            tally_add(tally, frame.target);
        else
            ++*left_out;
    }
    Result result;
    ok = ok && spill_rewind(judge->spill, error) && tally_flush(tally, error) &&
         fit_solve(judge->fit, tally, &arena, &result, error);
    if (ok)
        take_shifts(judge, &result, judge->judging);
    arena_free(&arena);
    return ok;
}

static bool settle(Judge *judge, Budget *budget, Error *error) {
    int64_t left_out = -1, earlier = 0;
    for (int round = 0; measure_spread(judge, error); round++) {
        if (round == MOST_REFITS || left_out == earlier)
            return true;
        earlier = MAX(left_out, 0);
        if (!refit(judge, budget, &left_out, error))
            break;
    }
    return false;
}

static bool measure_systems(Judge *judge, Error *error) {
    const double limit = FRAME_LIMIT * judge->findings->spread;
    FOR_EACH_FRAME(judge) {
        SystemSum *system = &judge->systems[judge->spill->run.system];
        system->frames++;
        system->sum += CLAMP(residual, -limit, limit);
    }
    Sizes sizes = {0};
    for (SystemSum *system = judge->systems; system < judge->systems + judge->spill->system_count;
         system++) {
        if (system->frames)
            sizes_add(&sizes, system->sum / (double)system->frames);
        system->sum = 0;
    }
    judge->system_spread = sizes_spread(&sizes);
    return spill_rewind(judge->spill, error);
}

// A system of few frames may stray further by chance.
static bool count_beyond(Judge *judge, Error *error) {
    double limit = 0;
    FOR_EACH_FRAME(judge) {
        SystemSum *system = &judge->systems[judge->spill->run.system];
        if (starts_run)
            limit = SYSTEM_LIMIT * hypot(judge->system_spread,
                                         judge->findings->spread / sqrt((double)system->frames));
        system->beyond += (residual > limit) - (residual < -limit);
        system->sum += residual;
    }
    return spill_rewind(judge->spill, error);
}

static void rank(Offender *worst, int *count, Offender offender, const char *path) {
    int at = *count;
    for (; at > 0 && fabs(worst[at - 1].residual) < fabs(offender.residual); at--)
        if (at < MAX_OFFENDERS)
            worst[at] = worst[at - 1];
    if (at == MAX_OFFENDERS)
        return;
    worst[at] = offender;
    snprintf(worst[at].path, sizeof worst[at].path, "%s", path);
    *count = MIN(*count + 1, MAX_OFFENDERS);
}

static int bin_of(double value, double low, double high) {
    double place = (value - low) / (high - low) * PLOT_BINS;
    return place >= 0 && place < PLOT_BINS ? (int)place : -1;
}

// The label and the prediction per atom, each less the new bias.
static void place_frame(const Judge *judge, SpilledFrame frame, double values[PLOTS]) {
    double atoms = MAX(judge->spill->composition.atoms, 1);
    values[PLOT_BEFORE] = (frame.target - sum_over_atoms(judge, judge->before)) / atoms;
    values[PLOT_AFTER] = (frame.target - sum_over_atoms(judge, judge->after)) / atoms;
    values[PLOT_LABEL] = (frame.label - sum_over_atoms(judge, judge->bias)) / atoms;
    values[PLOT_PREDICTION] = values[PLOT_LABEL] - values[PLOT_AFTER];
}

// The plots' ranges leave out the frames that stand apart, which would squeeze the rest into a bin.
static bool fill_plots(Judge *judge, Error *error) {
    Findings *findings = judge->findings;
    double values[PLOTS];
    for (int i = 0; i < PLOTS; i++)
        findings->plots[i] = (Histogram){.low = INFINITY, .high = -INFINITY};
    for (int filling = 0; filling < 2; filling++) {
        FOR_EACH_FRAME(judge) {
            int bins[PLOTS];
            place_frame(judge, frame, values);
            for (int i = 0; i < PLOTS; i++) {
                Histogram *plot = &findings->plots[i == PLOT_PREDICTION ? PLOT_LABEL : i];
                if (!filling && fabs(residual) <= FRAME_LIMIT * findings->spread) {
                    plot->low = fmin(plot->low, values[i] - LEAST_SPREAD);
                    plot->high = fmax(plot->high, values[i] + LEAST_SPREAD);
                }
                bins[i] = filling ? bin_of(values[i], plot->low, plot->high) : -1;
                if (bins[i] >= 0)
                    findings->plots[i].counts[bins[i]]++;
            }
            if (bins[PLOT_LABEL] >= 0 && bins[PLOT_PREDICTION] >= 0)
                findings->parity[bins[PLOT_LABEL]][bins[PLOT_PREDICTION]]++;
        }
        if (!spill_rewind(judge->spill, error))
            return false;
    }
    return true;
}

// "./" keeps a path that starts with # from being a comment. One with a tab or a line break cannot
// be written.
static bool write_entry(FILE *list, const char *path, int64_t frame, Error *error) {
    if (!list)
        return true;
    if (strpbrk(path, "\t\r\n"))
        return FAIL(error, "%s: a path with a tab or a line break cannot be listed", path);
    fprintf(list, "%s%s", path[0] == '#' || path[0] == ' ' ? "./" : "", path);
    if (frame >= 0)
        fprintf(list, "\t%lld", (long long)frame);
    fputc('\n', list);
    return true;
}

static bool list_offenders(Judge *judge, FILE *list, Error *error) {
    Findings *findings = judge->findings;
    const Spill *spill = judge->spill;
    FOR_EACH_FRAME(judge) {
        SystemSum *system = &judge->systems[spill->run.system];
        bool whole = 2 * llabs(system->beyond) > system->frames;
        bool alone = !whole && fabs(residual) > FRAME_LIMIT * findings->spread;
        if (whole && !system->listed) {
            Offender offender = {.number = system->frames,
                                 .residual = system->sum / (double)system->frames,
                                 .apart = true};
            rank(findings->systems, &findings->system_count, offender, spill->path);
            findings->systems_apart++;
        }
        if (((whole && !system->listed) || alone) &&
            !write_entry(list, spill->path, alone ? spill_frame_number(spill) : -1, error))
            return false;
        system->listed = true;
        findings->frames_apart += alone;
        if (!whole && (findings->frame_count < MAX_OFFENDERS ||
                       fabs(residual) > fabs(findings->frames[MAX_OFFENDERS - 1].residual)))
            rank(findings->frames, &findings->frame_count,
                 (Offender){
                     .number = spill_frame_number(spill), .residual = residual, .apart = alone},
                 spill->path);
    }
    return spill_rewind(judge->spill, error);
}

bool outliers_find(const FitSpec *fit, Spill *spill, Result *result, FILE *list, bool with_plots,
                   Arena *arena, Error *error) {
    Judge *judge = ARENA_ZEROED(arena, Judge, 1, error);
    Findings *findings = ARENA_ZEROED(arena, Findings, 1, error);
    SystemSum *systems = ARENA_ZEROED(arena, SystemSum, spill->system_count, error);
    if (!judge || !findings || !systems || !spill_rewind(spill, error))
        return false;
    judge->fit = fit;
    judge->spill = spill;
    result->findings = judge->findings = findings;
    judge->systems = systems;
    take_shifts(judge, result, judge->judging);
    take_shifts(judge, result, judge->after);
    for (int i = 0; i < result->type_count; i++) {
        const TypeResult *type = &result->types[i];
        bool counted = type->status != TYPE_EXCLUDED;
        judge->bias[fit->type_order[i]] = counted ? type->bias : 0;
        judge->before[fit->type_order[i]] =
            counted && fit->model && result->mode == MODE_SET ? type->old_bias : 0;
    }
    if (list)
        fputs("# Systems, and single frames, that stand apart. For --exclude-from.\n", list);
    return settle(judge, arena->budget, error) && measure_systems(judge, error) &&
           count_beyond(judge, error) && list_offenders(judge, list, error) &&
           (!with_plots || fill_plots(judge, error));
}

bool outliers_check_fit(const Result *result, Error *error) {
    (void)result, (void)error;
    return true;
}

bool outliers_warning(const Result *result, char *text, size_t size) {
    const Findings *findings = result->findings;
    if (!findings || !(findings->systems_apart || findings->frames_apart))
        return false;
    snprintf(text, size, "systems that stand apart: %lld; frames of other systems: %lld",
             (long long)findings->systems_apart, (long long)findings->frames_apart);
    return true;
}

size_t outliers_bytes(int types) {
    return 4 * MIB + 80 * (size_t)types * types;
}
