#include "stats/bias/outliers/summaries.h"

#include "base/util.h"
#include "stats/bias/outliers/median.h"

#include <math.h>
#include <xxhash.h>

enum {
    EVEN_DRAWS = 1024,   // summaries that are drawn regardless of their composition
    DRAWS_PER_TYPE = 16, // and those drawn by leverage, which brings in rare compositions
    MOST_TERMS = 1 << 16,
    LEAST_HOLDERS = 3, // summaries that hold a type, for them to check each other
};

static const double LARGE_RESIDUALS[] = {[MODE_SET] = 0.7, [MODE_CHANGE] = 0.15};

typedef struct {
    Summaries *summaries;
    TargetFile *target_file;
    NormalEquations equations;
    Summary next;
    int64_t systems, stretches, terms, holders[MAX_TYPES];
    Reservoir targets, labels;
} Drawing;

static int most_summaries(int columns) {
    return 3 * EVEN_DRAWS + 2 * DRAWS_PER_TYPE * columns;
}

size_t summaries_bytes(int types) {
    return most_summaries(types) * sizeof(Summary) + 2 * sizeof(Term) * MOST_TERMS +
           sizeof(Drawing) + 2 * sizeof(double) * types * types;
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

static bool neighbor_stat(Drawing *drawing, Error *error) {
    TargetFile *target_file = drawing->target_file;
    FrameTarget frame;
    for (; target_file_next_system(target_file); drawing->systems++)
        for (bool changed = false; target_file_next_frame(target_file, &frame, &changed);) {
            if (!changed)
                continue;
            summaries_describe(drawing->summaries, &target_file->composition, &drawing->next);
            normal_equations_add(&drawing->equations, drawing->next.shares, 0, 1);
            for (int i = 0; i < target_file->composition.type_count; i++)
                drawing->holders[target_file->composition.types[i].type]++;
            drawing->stretches++;
            drawing->terms += drawing->next.shares.count;
        }
    normal_equations_solve(&drawing->equations);
    normal_equations_invert(&drawing->equations);
    return target_file_rewind(target_file, error);
}

static void pin_types(Drawing *drawing, const FitSpec *fit, const Result *result) {
    for (int i = 0; i < result->type_count; i++) {
        const TypeResult *type = &result->types[i];
        const int number = fit->type_order[i];
        if (drawing->holders[number] >= LEAST_HOLDERS)
            continue;
        if (fit->model && fit->model->excluded[number])
            drawing->summaries->pinned[number] = 0;
        else if (type->status == TYPE_PRESET)
            drawing->summaries->pinned[number] = fit_shift(fit, type);
    }
}

// Whether to take the stretch that `next` describes. Each system has a chance of its own, lest
// those of many compositions crowd out the others.
static bool is_drawn(const Drawing *drawing, int64_t number, bool starts_system) {
    const double among = (double)(starts_system ? drawing->systems : drawing->stretches);
    const double expected_terms =
        fmin((double)drawing->stretches, EVEN_DRAWS + DRAWS_PER_TYPE * drawing->equations.size) *
        (double)drawing->terms / (double)drawing->stretches;
    const double draw = uniform_at(number) * fmax(1, expected_terms / MOST_TERMS);
    return drawing->target_file->composition.atoms > 0 &&
           (draw < EVEN_DRAWS / among ||
            draw < DRAWS_PER_TYPE *
                       normal_equations_leverage(&drawing->equations, drawing->next.shares));
}

static void finish_summary(Drawing *drawing, Summary *summary) {
    if (!summary)
        return;
    summary->frames = reservoir_count(&drawing->targets);
    summary->target = reservoir_centre(&drawing->targets, &summary->spread);
    summary->label = median(drawing->labels.items, summary->frames);
    drawing->targets.seen = drawing->labels.seen = 0;
}

// Adds the stretch that `next` describes, without its medians. NULL on failure.
static Summary *start_summary(Drawing *drawing, Arena *arena, Error *error) {
    Summary summary = drawing->next;
    summary.periodic = drawing->target_file->run.periodic;
    summary.shares.terms =
        arena_copy(arena, summary.shares.terms, summary.shares.count * sizeof(Term), error);
    drawing->summaries->items[drawing->summaries->count] = summary;
    return summary.shares.terms ? &drawing->summaries->items[drawing->summaries->count++] : NULL;
}

static bool draw_system(Drawing *drawing, int64_t *number, Arena *arena, Error *error) {
    Summaries *summaries = drawing->summaries;
    TargetFile *target_file = drawing->target_file;
    const int first = summaries->count;
    const int64_t first_number = *number;
    Summary *open = NULL;
    FrameTarget frame;
    double pinned = 0;
    for (bool changed = false; target_file_next_frame(target_file, &frame, &changed);) {
        if (changed) {
            finish_summary(drawing, open);
            pinned = summaries_describe(summaries, &target_file->composition, &drawing->next);
            bool drawn = is_drawn(drawing, *number, *number == first_number) &&
                         summaries->count < most_summaries(summaries->columns);
            ++*number;
            open = drawn ? start_summary(drawing, arena, error) : NULL;
            if (drawn && !open)
                return false;
        }
        if (open) {
            reservoir_add(&drawing->targets, frame.target / open->atoms - pinned);
            reservoir_add(&drawing->labels, frame.label / open->atoms);
        }
    }
    finish_summary(drawing, open);
    for (int i = first; i < summaries->count; i++)
        summaries->items[i].vote = 1.0 / (summaries->count - first);
    summaries->systems += summaries->count > first;
    return true;
}

bool summaries_draw(Summaries *summaries, const FitSpec *fit, const Result *result,
                    TargetFile *target_file, Arena *arena, Error *error) {
    *summaries = (Summaries){.large = LARGE_RESIDUALS[fit->mode]};
    for (int i = 0; i < result->type_count; i++) {
        summaries->pinned[fit->type_order[i]] = NAN;
        if (result->types[i].atoms)
            summaries->column_of[fit->type_order[i]] = summaries->columns++;
    }
    Drawing *drawing = ARENA_ZEROED(arena, Drawing, 1, error);
    Term *terms = ARENA_ARRAY(arena, Term, summaries->columns, error);
    if (!drawing || !terms ||
        !normal_equations_open(&drawing->equations, summaries->columns, arena, error))
        return false;
    drawing->summaries = summaries;
    drawing->target_file = target_file;
    drawing->next.shares.terms = terms;
    if (!neighbor_stat(drawing, error))
        return false;
    pin_types(drawing, fit, result);
    summaries->items = ARENA_ARRAY(
        arena, Summary, MIN(drawing->stretches, most_summaries(summaries->columns)), error);
    if (!summaries->items)
        return false;
    for (int64_t number = 0; target_file_next_system(target_file);)
        if (!draw_system(drawing, &number, arena, error))
            return false;
    for (int i = 0; i < summaries->count; i++)
        reservoir_add(&drawing->targets, summaries->items[i].atoms);
    if (summaries->count)
        summaries->typical_atoms =
            (int)median(drawing->targets.items, reservoir_count(&drawing->targets));
    return target_file_rewind(target_file, error);
}
