#include "stats/bias/outliers/summaries.h"

#include "base/util.h"
#include "stats/bias/outliers/median.h"

#include <math.h>
#include <xxhash.h>

enum {
    EVEN_DRAWS = 1024,   // summaries that are drawn regardless of their composition
    DRAWS_PER_TYPE = 16, // and those drawn by leverage, which brings in rare compositions
    MOST_TERMS = 1 << 16,
    LEAST_RUNS = 3, // summaries that hold a type, for them to check each other
};

static const double LARGE_RESIDUALS[] = {[MODE_SET] = 0.7, [MODE_CHANGE] = 0.15};

typedef struct {
    Summaries *summaries;
    TargetFile *file;
    NormalEquations equations;
    Summary next;
    int64_t systems, runs, terms, runs_with[MAX_TYPES];
    Reservoir targets, labels;
} Sampler;

static int most_summaries(int columns) {
    return 3 * EVEN_DRAWS + 2 * DRAWS_PER_TYPE * columns;
}

size_t summaries_bytes(int types) {
    return most_summaries(types) * sizeof(Summary) + 2 * sizeof(Term) * MOST_TERMS +
           sizeof(Sampler) + 2 * sizeof(double) * types * types;
}

double summaries_describe(const Summaries *summaries, const Composition *composition,
                          Summary *out) {
    Term *terms = out->shares.terms;
    double pinned = 0;
    out->shares.count = 0;
    out->atoms = MAX(composition->atoms, 1);
    for (int i = 0; i < composition->type_count; i++) {
        const int type = composition->types[i].type;
        const Term term = {(double)composition->types[i].count / out->atoms,
                           summaries->column_of[type]};
        if (!isnan(summaries->pinned[type])) {
            pinned += term.share * summaries->pinned[type];
            continue;
        }
        int at = out->shares.count++;
        for (; at > 0 && terms[at - 1].column > term.column; at--)
            terms[at] = terms[at - 1];
        terms[at] = term;
    }
    out->formula = XXH3_64bits(terms, out->shares.count * sizeof *terms);
    return pinned;
}

static bool count_runs(Sampler *sampler, Error *error) {
    TargetFile *file = sampler->file;
    FrameTarget frame;
    for (; target_file_next_system(file); sampler->systems++)
        for (bool changed = false; target_file_next_frame(file, &frame, &changed);) {
            if (!changed)
                continue;
            summaries_describe(sampler->summaries, &file->composition, &sampler->next);
            normal_equations_add(&sampler->equations, sampler->next.shares, 0, 1);
            for (int i = 0; i < file->composition.type_count; i++)
                sampler->runs_with[file->composition.types[i].type]++;
            sampler->runs++;
            sampler->terms += sampler->next.shares.count;
        }
    normal_equations_solve(&sampler->equations);
    normal_equations_invert(&sampler->equations);
    return target_file_rewind(file, error);
}

static void pin_types(Sampler *sampler, const FitSpec *fit, const Result *result) {
    for (int i = 0; i < result->type_count; i++) {
        const TypeResult *type = &result->types[i];
        const int number = fit->type_order[i];
        if (sampler->runs_with[number] >= LEAST_RUNS)
            continue;
        if (fit->model && fit->model->excluded[number])
            sampler->summaries->pinned[number] = 0;
        else if (type->status == TYPE_PRESET)
            sampler->summaries->pinned[number] = fit_shift(fit, type);
    }
}

// Whether to take the run that `next` describes. Each system has a chance of its own, lest
// those of many compositions crowd out the others.
static bool is_drawn(const Sampler *sampler, int64_t number, bool starts_system) {
    const double among = (double)(starts_system ? sampler->systems : sampler->runs);
    const double expected_terms =
        fmin((double)sampler->runs, EVEN_DRAWS + DRAWS_PER_TYPE * sampler->equations.size) *
        (double)sampler->terms / (double)sampler->runs;
    const double draw = uniform_at(number) * fmax(1, expected_terms / MOST_TERMS);
    return sampler->file->composition.atoms > 0 &&
           (draw < EVEN_DRAWS / among ||
            draw < DRAWS_PER_TYPE *
                       normal_equations_leverage(&sampler->equations, sampler->next.shares));
}

static void finish_summary(Sampler *sampler, Summary *summary) {
    if (!summary)
        return;
    summary->frames = reservoir_count(&sampler->targets);
    summary->target = reservoir_centre(&sampler->targets, &summary->spread);
    summary->label = median(sampler->labels.items, summary->frames);
    sampler->targets.seen = sampler->labels.seen = 0;
}

// Adds the run that `next` describes, without its medians. NULL on failure.
static Summary *start_summary(Sampler *sampler, Arena *arena, Error *error) {
    Summary summary = sampler->next;
    summary.periodic = sampler->file->run.periodic;
    summary.shares.terms =
        arena_copy(arena, summary.shares.terms, summary.shares.count * sizeof(Term), error);
    sampler->summaries->items[sampler->summaries->count] = summary;
    return summary.shares.terms ? &sampler->summaries->items[sampler->summaries->count++] : NULL;
}

static bool draw_system(Sampler *sampler, int64_t *number, Arena *arena, Error *error) {
    Summaries *summaries = sampler->summaries;
    TargetFile *file = sampler->file;
    const int first = summaries->count;
    const int64_t first_number = *number;
    Summary *open = NULL;
    FrameTarget frame;
    double pinned = 0;
    for (bool changed = false; target_file_next_frame(file, &frame, &changed);) {
        if (changed) {
            finish_summary(sampler, open);
            pinned = summaries_describe(summaries, &file->composition, &sampler->next);
            bool drawn = is_drawn(sampler, *number, *number == first_number) &&
                         summaries->count < most_summaries(summaries->columns);
            ++*number;
            open = drawn ? start_summary(sampler, arena, error) : NULL;
            if (drawn && !open)
                return false;
        }
        if (open) {
            reservoir_add(&sampler->targets, frame.target / open->atoms - pinned);
            reservoir_add(&sampler->labels, frame.label / open->atoms);
        }
    }
    finish_summary(sampler, open);
    for (int i = first; i < summaries->count; i++)
        summaries->items[i].weight = 1.0 / (summaries->count - first);
    summaries->systems += summaries->count > first;
    return true;
}

bool summaries_draw(Summaries *summaries, const FitSpec *fit, const Result *result,
                    TargetFile *file, Arena *arena, Error *error) {
    *summaries = (Summaries){.large = LARGE_RESIDUALS[fit->mode]};
    for (int i = 0; i < result->type_count; i++) {
        summaries->pinned[fit->type_order[i]] = NAN;
        if (result->types[i].atoms)
            summaries->column_of[fit->type_order[i]] = summaries->columns++;
    }
    Sampler *sampler = ARENA_ZEROED(arena, Sampler, 1, error);
    Term *terms = ARENA_ARRAY(arena, Term, summaries->columns, error);
    if (!sampler || !terms ||
        !normal_equations_open(&sampler->equations, summaries->columns, arena, error))
        return false;
    sampler->summaries = summaries;
    sampler->file = file;
    sampler->next.shares.terms = terms;
    if (!count_runs(sampler, error))
        return false;
    pin_types(sampler, fit, result);
    summaries->items =
        ARENA_ARRAY(arena, Summary, MIN(sampler->runs, most_summaries(summaries->columns)), error);
    if (!summaries->items)
        return false;
    for (int64_t number = 0; target_file_next_system(file);)
        if (!draw_system(sampler, &number, arena, error))
            return false;
    for (int i = 0; i < summaries->count; i++)
        reservoir_add(&sampler->targets, summaries->items[i].atoms);
    if (summaries->count)
        summaries->typical_atoms =
            (int)median(sampler->targets.items, reservoir_count(&sampler->targets));
    return target_file_rewind(file, error);
}
