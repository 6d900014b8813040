#include "stats/job.h"

#include "base/util.h"
#include "stats/fit.h"

#define THREAD_BYTES (8 * MIB) // about the least that a thread computes with
#define LEAST_READING_BYTES (6 * MIB)

static bool check_presets(const JobSpec *spec, const Names *types, Error *error) {
    for (const Preset *preset = spec->presets; preset < spec->presets + spec->preset_count;
         preset++)
        if (names_find(types, preset->type) < 0)
            return FAIL(error, "--preset: the %s has no type %s", spec->model ? "model" : "data",
                        preset->type);
    return true;
}

static bool solve(const JobSpec *spec, const Numbering *numbering, int fixed, const Tally *tally,
                  Arena *arena, Result *result, Error *error) {
    const Names *types = &numbering->types;
    const char *data =
        spec->stream.data.input_count == 1 ? spec->stream.data.inputs[0] : "the data";
    if (tally->atoms == 0)
        return FAIL(error, "%s: %s", data,
                    tally->unlabelled_frames ? "no frame has an energy label (energy.npy)"
                                             : "no frame has any atoms");
    double *presets = ARENA_ARRAY(arena, double, types->count, error);
    const int *order = numbering_order(numbering, fixed, error);
    if (!presets || !order || !check_presets(spec, types, error))
        return false;
    for (int i = 0; i < types->count; i++)
        presets[i] = spec->model ? spec->model->preset[i] : NAN;
    for (int i = 0; i < spec->preset_count; i++)
        presets[names_find(types, spec->presets[i].type)] = spec->presets[i].bias;
    FitSpec fit = {spec->stream.mode, spec->model, types, order, presets, spec->rcond};
    if (!fit_solve(&fit, tally, arena, result, error))
        return false;
    result->device = spec->backend ? spec->backend->name : "cpu";
    return true;
}

// The network gets a budget of its own, so that it cannot starve the reader: a pass that runs out
// of memory can be tried again, but a batch cannot.
static bool stream_through_network(const JobSpec *spec, StreamSpec stream, Tally *tally,
                                   double *multiply_adds, Error *error) {
    Budget *reading = stream.data.budget;
    Budget computing = *reading;
    size_t left = budget_left(reading);
    size_t reserved = MIN(left, MAX(left / 4, LEAST_READING_BYTES));
    size_t lent = left - reserved;
    computing.used += reserved;
    stream.data.threads = (int)CLAMP(lent / THREAD_BYTES, 1, (size_t)stream.data.threads);
    stream.predictor =
        predictor_open(spec->model, spec->backend, stream.data.threads, &computing, error);
    if (!stream.predictor) {
        Error cause = *error;
        error_set(error, "%s: %s%s", spec->model_name, cause.message,
                  strstr(cause.message, "not implemented")
                      ? "; --mode set fits the labels alone, and works for any model"
                      : "");
        return false;
    }
    reading->used += lent;
    bool ok = stream_frames(&stream, tally, error);
    reading->used -= lent;
    *multiply_adds = predictor_multiply_adds(stream.predictor);
    predictor_close(stream.predictor);
    return ok;
}

bool job_run(const JobSpec *spec, Arena *arena, Result *result, Error *error) {
    const Model *model = spec->model;
    Numbering numbering;
    Arena rows = {.budget = arena->budget}; // the numbering's arena is used by other threads
    Tally *tally = ARENA_ZEROED(arena, Tally, 1, error);
    if (!tally ||
        !numbering_start(&numbering, model ? &model->types : NULL, spec->stream.data.type_map,
                         arena, error) ||
        (model && !check_presets(spec, &model->types, error)))
        return false;
    int fixed = numbering.types.count;
    tally->arena = &rows;
    tally->excluded = model ? model->excluded : NULL;
    StreamSpec stream = spec->stream;
    stream.numbering = &numbering;
    double multiply_adds = 0;
    bool ok = (spec->backend ? stream_through_network(spec, stream, tally, &multiply_adds, error)
                             : stream_frames(&stream, tally, error)) &&
              solve(spec, &numbering, fixed, tally, arena, result, error);
    result->multiply_adds = multiply_adds;
    arena_free(&rows);
    return ok;
}
