#include "stats/bias/bias.h"

#include "base/util.h"
#include "formats/data/arrays/frame_weights.h"
#include "stats/bias/accumulator.h"
#include "stats/bias/energies_csv.h"
#include "stats/bias/outliers/outliers.h"

#include <assert.h>

enum { MAX_LABEL_ARRAYS = 16 };

typedef struct {
    const BiasSpec *spec;
    const EngineSpec *engine_spec;
    Engine engine;
    Arena sums_arena; // they grow on the calling thread, while others use the caller's arena
    FitSums sums;
    TargetFile targets;
    Accumulator *accumulator; // while the engine runs
} BiasJob;

static bool is_fitted(const Span *span) {
    return frame_use_of(span) == FRAME_FITTED;
}

// A part predicts all frames, since its merge may be asked for --energies.
static bool predict(void *context, BatchItem *item, Worker *worker, Error *error) {
    const BiasJob *job = context;
    const bool wants_all = job->spec->energies || journal_saves_part(job->engine_spec->journal);
    return frame_use_split_spans(item, error) &&
           (item->own =
                engine_predict(&job->engine, 0, item, wants_all ? NULL : is_fitted, worker, error));
}

static void begin(void *context) {
    const BiasJob *job = context;
    if (job->spec->energies)
        energies_csv_write_header(job->spec->energies);
}

static bool take(void *context, BatchItem *item, Error *error) {
    const BiasJob *job = context;
    const SpanPrediction *predictions = item->own;
    if (!predictions && !frame_use_split_spans(item, error))
        return false;
    for (int i = 0; i < item->batch.span_count; i++)
        if (!accumulator_add_span(job->accumulator, &item->batch.spans[i], item->numbers[i],
                                  predictions ? &predictions[i] : NULL, error))
            return false;
    return true;
}

static bool accumulate(BiasJob *job, bool keeps_targets, Arena *arena, Error *error) {
    const BiasSpec *spec = job->spec;
    const char *arrays[MAX_LABEL_ARRAYS] = {"energy"};
    int count = 1;
    if (spec->atomic_labels)
        arrays[count++] = "atom_ener";
    if (spec->forces)
        arrays[count++] = "force";
    for (int i = 0; WEIGHT_ARRAYS[i]; i++)
        arrays[count++] = WEIGHT_ARRAYS[i];
    assert(count < MAX_LABEL_ARRAYS);

    Accumulator accumulator = {.mode = spec->mode,
                               .sums = &job->sums,
                               .energies = spec->energies,
                               .targets = keeps_targets ? &job->targets : NULL,
                               .journal = job->engine_spec->journal};
    const bool predicts = job->engine_spec->backend != NULL;
    const NetworkSpec network = {.model = spec->model,
                                 .name = spec->model_name,
                                 .advice =
                                     "--mode set fits the labels alone, and works for any model"};
    const Computation computation = {.model_types = spec->model ? &spec->model->types : NULL,
                                     .arrays = arrays,
                                     .networks = &network,
                                     .network_count = predicts,
                                     .begin = begin,
                                     .reduction = {.context = job,
                                                   .work = predicts ? predict : NULL,
                                                   .take = take,
                                                   .codec = accumulator_codec(&accumulator)},
                                     .sums_bytes = fit_sums_bytes};
    job->accumulator = &accumulator;
    bool ok = engine_run(&job->engine, job->engine_spec, &computation, arena, error);
    job->accumulator = NULL;
    accumulator_free(&accumulator);
    return ok;
}

static bool check_presets(const BiasSpec *spec, const Names *types, Error *error) {
    for (int i = 0; i < spec->preset_count; i++)
        if (names_find(types, spec->presets[i].type) < 0)
            return FAIL(error, "--preset: the %s has no type %s", spec->model ? "model" : "data",
                        spec->presets[i].type);
    return true;
}

static bool open_targets(BiasJob *job, Error *error) {
    if (target_file_open(&job->targets, error))
        return true;
    Error cause = *error;
    return FAIL(error, "%s; the search for outliers needs it, and --no-outliers leaves that out",
                cause.message);
}

static bool solve(BiasJob *job, Arena *arena, Result *result, Error *error) {
    const BiasSpec *spec = job->spec;
    const ReaderOptions *data = &job->engine_spec->data;
    const Names *types = &job->engine.numbering.types;
    if (job->sums.atoms == 0)
        return FAIL(error, "%s: %s", data->input_count == 1 ? data->inputs[0] : "the data",
                    job->sums.unlabelled_frames ? "no frame has an energy label (energy.npy)"
                                                : "no frame has any atoms");
    double *presets = ARENA_ARRAY(arena, double, types->count, error);
    const int *order = numbering_order(&job->engine.numbering, error);
    if (!presets || !order || !check_presets(spec, types, error))
        return false;
    for (int i = 0; i < types->count; i++)
        presets[i] = spec->model ? spec->model->preset[i] : NAN;
    for (int i = 0; i < spec->preset_count; i++)
        presets[names_find(types, spec->presets[i].type)] = spec->presets[i].bias;
    const FitSpec fit = {.mode = spec->mode,
                         .model = spec->model,
                         .types = types,
                         .type_order = order,
                         .presets = presets,
                         .rcond = spec->rcond};
    const size_t lapack_bytes = fit_decomposition_bytes(job->sums.totals.columns);
    if (!budget_charge(arena->budget, lapack_bytes, error))
        return false;
    bool ok = fit_solve(&fit, &job->sums, arena, result, error);
    budget_refund(arena->budget, lapack_bytes);
    return ok && (!spec->outliers || outliers_find(&fit, &job->targets, result, spec->outlier_list,
                                                   spec->plots, arena, error));
}

// What `solve` would take, and leave in the arena.
static void plan_solving(const BiasJob *job) {
    const int types = job->engine.numbering.types.count;
    const size_t decomposition = fit_decomposition_bytes(types);
    const bool outliers = job->spec->outliers;
    plan_add_step(job->engine_spec->plan, job->engine_spec->data.budget,
                  fit_sums_bytes(types) + 2 * decomposition +
                      (outliers ? outliers_bytes(types) : 0));
    job->engine_spec->plan->kept_bytes += decomposition + (outliers ? sizeof(Findings) : 0);
}

bool bias_run(const BiasSpec *spec, const EngineSpec *engine_spec, Arena *arena, Result *result,
              Error *error) {
    const Model *model = spec->model;
    BiasJob *job = ARENA_ZEROED(arena, BiasJob, 1, error);
    if (!job || (model && !check_presets(spec, &model->types, error)))
        return false;
    job->spec = spec;
    job->engine_spec = engine_spec;
    job->sums_arena.budget = arena->budget;
    job->sums.arena = &job->sums_arena;
    job->sums.excluded = model ? model->excluded : NULL;

    const bool solves = !engine_spec->plan && !journal_saves_part(engine_spec->journal);
    const bool keeps_targets = solves && spec->outliers;
    bool ok = (!keeps_targets || open_targets(job, error)) &&
              accumulate(job, keeps_targets, arena, error);
    if (ok && engine_spec->plan)
        plan_solving(job);
    ok = ok && fit_sums_flush(&job->sums, error);
    *result = (Result){.frames = job->sums.frames, .atoms = job->sums.atoms};
    ok = ok && (!solves || solve(job, arena, result, error));
    result->device = engine_spec->backend ? engine_spec->backend->name : "cpu";
    result->network_cost = job->engine.network_cost;
    target_file_close(&job->targets);
    arena_free(&job->sums_arena);
    return ok;
}
