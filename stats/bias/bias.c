#include "stats/bias/bias.h"

#include "base/machine.h"
#include "base/util.h"
#include "stats/bias/outliers/outliers.h"

#define THREAD_BYTES (8 * MIB)    // about the least that a thread computes with
#define UNPLANNED_BYTES (2 * MIB) // for code that a plan does not run, such as that of the outputs

typedef struct {
    const BiasSpec *spec;
    AccumulateSpec fold;
    Numbering numbering;
    int fixed_types;
    Arena rows; // for what grows on the calling thread; other threads use the numbering's arena
    Sample sample;
    TargetFile target_file;
    FitSums tally;
    Backend backend;
    Budget computing; // the network's part of the budget
    size_t loading;   // the most host memory that loading the network took
} Job;

static bool check_presets(const BiasSpec *spec, const Names *types, Error *error) {
    for (const Preset *preset = spec->presets; preset < spec->presets + spec->preset_count;
         preset++)
        if (names_find(types, preset->type) < 0)
            return FAIL(error, "--preset: the %s has no type %s", spec->model ? "model" : "data",
                        preset->type);
    return true;
}

static bool measure_systems(void *sample, BatchItem *item, Error *error) {
    return sample_measure(sample, &item->batch, error);
}

// For a reading whose messages another gives.
static void silence(ReaderOptions *data) {
    data->skipped = data->warn = NULL;
    if (data->skip_bad)
        data->broken = NULL;
}

static bool choose_sample(Job *job, Error *error) {
    EngineInput source = job->fold.source;
    source.data.arrays = (const char *const[]){NULL};
    source.data.min_distance = 0;
    silence(&source.data);
    source.journal = NULL; // every part needs the lengths of all systems
    job->sample = sample_new(job->spec->sample_frames, job->spec->seed, source.data.budget);
    job->fold.source.sample = &job->sample;
    return engine_run(&source, &(Reduction){.context = &job->sample, .take = measure_systems},
                      error);
}

// NULL on failure.
static Job *open_job(const BiasSpec *spec, Arena *arena, Error *error) {
    const Model *model = spec->model;
    Job *job = ARENA_ZEROED(arena, Job, 1, error);
    if (!job ||
        !numbering_start(&job->numbering, model ? &model->types : NULL,
                         spec->fold.source.data.type_map, arena, error) ||
        (model && !check_presets(spec, &model->types, error)))
        return NULL;
    job->spec = spec;
    job->fold = spec->fold;
    job->fold.source.numbering = &job->numbering;
    job->fixed_types = job->numbering.types.count;
    job->rows.budget = arena->budget;
    job->tally.arena = &job->rows;
    job->tally.excluded = model ? model->excluded : NULL;
    return job;
}

// The network takes what memory it finds, since a pass that runs out can be tried again. A batch
// cannot, so the reader may take that memory back.
static bool open_network(Job *job, size_t gpu_memory, bool dry, Error *error) {
    ReaderOptions *data = &job->fold.source.data;
    Budget *budget = data->budget;
    job->computing = (Budget){.kind = budget->kind,
                              .option = budget->option,
                              .limit = SIZE_MAX / 2,
                              .parent = dry ? NULL : budget};
    job->backend = *job->spec->backend;
    job->backend.memory.limit = gpu_memory;
    budget->is_watched &= job->backend.on_host; // CUDA's own memory is not under the cap
    data->threads = (int)CLAMP(budget_left(budget) / THREAD_BYTES, 1, (size_t)data->threads);
    if (!job->backend.on_host)
        data->threads = gpu_share_memory(&job->backend, data->threads);
    if (dry)
        job->backend = dry_run_backend(&job->backend);
    job->fold.predictor =
        predictor_open(job->spec->model, &job->backend, data->threads, &job->computing, error);
    if (!job->fold.predictor) {
        Error cause = *error;
        return FAIL(error, "%s: %s%s", job->spec->model_name, cause.message,
                    strstr(cause.message, "not implemented")
                        ? "; --mode set fits the labels alone, and works for any model"
                        : "");
    }
    job->loading = job->computing.peak + (job->backend.on_host ? job->backend.memory.peak : 0);
    budget->make_room = dry ? NULL : predictor_make_room;
    budget->context = job->fold.predictor;
    return true;
}

static void close_network(Job *job) {
    predictor_close(job->fold.predictor);
    job->fold.predictor = NULL;
    job->fold.source.data.budget->make_room = NULL;
}

static void close_job(Job *job) {
    target_file_close(&job->target_file);
    sample_free(&job->sample);
    arena_free(&job->rows);
}

static bool open_target_file(Job *job, Error *error) {
    if (target_file_open(&job->target_file, error))
        return true;
    Error cause = *error;
    return FAIL(error, "%s; the search for outliers needs it, and --no-outliers leaves that out",
                cause.message);
}

// A matrix of the fit, with room for the workspace that goes with it.
static size_t matrix_bytes(int types) {
    return (size_t)(types + 2) * (types + 64) * sizeof(double);
}

// LAPACKE transposes the decomposition's three matrices into memory of its own.
static bool fit_in_budget(const FitSpec *fit, const FitSums *tally, Arena *arena, Result *result,
                          Error *error) {
    const size_t bytes = 3 * matrix_bytes(tally->totals.columns);
    if (!budget_charge(arena->budget, bytes, error))
        return false;
    bool ok = fit_solve(fit, tally, arena, result, error);
    budget_refund(arena->budget, bytes);
    return ok;
}

static bool solve(Job *job, Arena *arena, Result *result, Error *error) {
    const BiasSpec *spec = job->spec;
    const ReaderOptions *data = &job->fold.source.data;
    const Names *types = &job->numbering.types;
    if (job->tally.atoms == 0)
        return FAIL(error, "%s: %s", data->input_count == 1 ? data->inputs[0] : "the data",
                    job->tally.unlabelled_frames ? "no frame has an energy label (energy.npy)"
                                                 : "no frame has any atoms");
    double *presets = ARENA_ARRAY(arena, double, types->count, error);
    const int *order = numbering_order(&job->numbering, job->fixed_types, error);
    if (!presets || !order || !check_presets(spec, types, error))
        return false;
    for (int i = 0; i < types->count; i++)
        presets[i] = spec->model ? spec->model->preset[i] : NAN;
    for (int i = 0; i < spec->preset_count; i++)
        presets[names_find(types, spec->presets[i].type)] = spec->presets[i].bias;
    FitSpec fit = {job->fold.mode, spec->model, types, order, presets, spec->rcond};
    return fit_in_budget(&fit, &job->tally, arena, result, error) &&
           (!spec->outliers || outliers_find(&fit, &job->target_file, result, spec->outlier_list,
                                             spec->plots, arena, error));
}

bool bias_run(const BiasSpec *spec, Arena *arena, Result *result, Error *error) {
    Job *job = open_job(spec, arena, error);
    if (!job)
        return false;
    const Journal *journal = spec->fold.source.journal;
    const bool is_part = journal_saves_part(journal);
    job->fold.target_file = spec->outliers && !is_part ? &job->target_file : NULL;
    bool ok = (!job->fold.target_file || open_target_file(job, error)) &&
              (!spec->backend || open_network(job, spec->backend->memory.limit, false, error)) &&
              (!spec->sample_frames || journal_merges(journal) || choose_sample(job, error)) &&
              accumulate_frames(&job->fold, &job->tally, error);
    NetworkCost network_cost =
        ok && spec->backend ? predictor_cost(job->fold.predictor) : (NetworkCost){0};
    close_network(job);
    sample_free(&job->sample);
    *result = (Result){.frames = job->tally.frames, .atoms = job->tally.atoms};
    ok = ok && (is_part || solve(job, arena, result, error));
    result->device = spec->backend ? spec->backend->name : "cpu";
    result->network_cost = network_cost;
    close_job(job);
    return ok;
}

// Sets the footprints of the network.
static bool rehearse(Job *job, size_t gpu_memory, Plan *plan, Error *error) {
    const Backend *backend = job->spec->backend;
    job->fold.source.data.threads = job->spec->fold.source.data.threads;
    bool ok = (!backend || open_network(job, gpu_memory, true, error)) &&
              accumulate_frames(&job->fold, NULL, error);
    if (ok && backend) {
        predictor_footprint(job->fold.predictor, &plan->least, &plan->expected);
        if (backend->on_host)
            plan->least = (Footprint){plan->least.host + plan->least.device, 0};
        plan->least.host = MAX(plan->least.host, job->loading);
    }
    plan->threads = job->fold.source.data.threads;
    close_network(job);
    silence(&job->fold.source.data);
    return ok;
}

// The lowest limit that leaves `needed` beside all that is optional under it, at any -j.
static size_t lowest_limit(size_t needed, size_t disk_arrays) {
    enum { HEAPS = 2, BATCHES = 2, BUNDLES = 2, THREADS = 3 }; // in half shares, as is a disk array
    const size_t halves = HEAPS + BATCHES + BUNDLES + THREADS + disk_arrays;
    size_t limit = 0;
    for (size_t next = needed; next > limit; next = needed + halves * budget_share(limit) / 2)
        limit = next;
    return limit;
}

// After the rehearsals. `network` is what one pass at a time needs.
static size_t least_host_bytes(const Job *job, size_t network) {
    const Budget *budget = job->fold.source.data.budget;
    const int types = job->numbering.types.count;
    // Two factors, which double as types are met and leave their smaller copies behind.
    size_t tally = 3 * matrix_bytes(2 * types);
    // The reader cannot do without one bundle of systems and one batch.
    size_t reading = budget->needed_peak + 2 * budget->largest_item + network;
    size_t fitting = budget->needed + 6 * matrix_bytes(types) +
                     (job->spec->outliers ? outliers_bytes(types) : 0);
    return MAX(lowest_limit(reading + tally + UNPLANNED_BYTES, budget->disk_array_peak),
               lowest_limit(fitting + tally + UNPLANNED_BYTES, 0));
}

bool bias_plan(const BiasSpec *spec, Arena *arena, Plan *plan, Error *error) {
    Job *job = open_job(spec, arena, error);
    if (!job)
        return false;
    Budget *budget = job->fold.source.data.budget;
    const Backend *backend = spec->backend;
    *plan = (Plan){0};
    job->fold.energies = NULL;
    budget->is_watched &= !backend; // the job may need more than the cap, and its plan must say so
    bool ok = (!spec->sample_frames || choose_sample(job, error)) &&
              rehearse(job, backend ? backend->memory.limit : 0, plan, error);
    size_t expected = machine_peak_bytes() + plan->expected.host;
    plan->expected.host = expected + expected / 20 + UNPLANNED_BYTES / 2;

    // With less GPU memory the passes are smaller, down to one frame.
    Plan smallest = *plan;
    ok = ok && (!backend || backend->on_host || rehearse(job, 1, &smallest, error));
    plan->least.host = least_host_bytes(job, smallest.least.host);
    plan->least.device =
        smallest.least.device + smallest.least.device / 4; // slices grow with the cap
    plan->expected.host = MIN(plan->expected.host, MAX(budget->limit, plan->least.host));
    close_job(job);
    return ok;
}
