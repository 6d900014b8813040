#include "stats/job.h"

#include "base/machine.h"
#include "base/util.h"
#include "stats/outliers.h"

#define THREAD_BYTES (8 * MIB) // about the least that a thread computes with
#define FIT_BYTES (2 * MIB)    // for the fit, and for code that a plan does not run
#define LEAST_READING_BYTES (6 * MIB)
enum { READING_SHARE = 8 };

typedef struct {
    const JobSpec *spec;
    FoldSpec fold;
    Numbering numbering;
    int fixed_types;
    Arena rows; // for what grows on the calling thread; other threads use the numbering's arena
    Sample sample;
    Spill spill;
    Tally tally;
    Backend backend;
    Budget computing;
    size_t lent;    // to computing
    size_t loading; // the most host memory that loading the network took
} Job;

static bool check_presets(const JobSpec *spec, const Names *types, Error *error) {
    for (const Preset *preset = spec->presets; preset < spec->presets + spec->preset_count;
         preset++)
        if (names_find(types, preset->type) < 0)
            return FAIL(error, "--preset: the %s has no type %s", spec->model ? "model" : "data",
                        preset->type);
    return true;
}

static bool measure_systems(void *sample, StreamItem *item, Error *error) {
    return sample_measure(sample, &item->batch, error);
}

static void say_nothing(void *context, const char *message) {
    (void)context, (void)message;
}

static bool choose_sample(Job *job, Error *error) {
    StreamSource source = job->fold.source;
    source.data.arrays = (const char *const[]){NULL};
    source.data.skipped = say_nothing; // the second reading says it
    source.journal = NULL;             // every part needs the lengths of all systems
    job->sample =
        (Sample){.frames = job->spec->sample_frames, .seed = job->spec->seed, .arena = &job->rows};
    job->fold.source.sample = &job->sample;
    return stream_run(&source, &(StreamSink){.context = &job->sample, .take = measure_systems},
                      error);
}

// NULL on failure.
static Job *open_job(const JobSpec *spec, Arena *arena, Error *error) {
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

// The network gets a budget of its own, so that it cannot starve the reader: a pass that runs out
// of memory can be tried again, but a batch cannot.
static bool open_network(Job *job, size_t gpu_memory, bool dry, Error *error) {
    ReaderOptions *data = &job->fold.source.data;
    size_t left = budget_left(data->budget);
    size_t reserved = MIN(left, MAX(left / READING_SHARE, LEAST_READING_BYTES));
    job->computing = *data->budget;
    const size_t before = job->computing.peak = job->computing.used += reserved;
    job->backend = *job->spec->backend;
    job->backend.memory.limit = gpu_memory;
    data->threads = (int)CLAMP((left - reserved) / THREAD_BYTES, 1, (size_t)data->threads);
    if (!job->backend.on_host)
        data->threads = gpu_share_memory(&job->backend, data->threads);
    if (dry)
        job->backend = dry_backend(&job->backend);
    job->fold.predictor =
        predictor_open(job->spec->model, &job->backend, data->threads, &job->computing, error);
    if (!job->fold.predictor) {
        Error cause = *error;
        return FAIL(error, "%s: %s%s", job->spec->model_name, cause.message,
                    strstr(cause.message, "not implemented")
                        ? "; --mode set fits the labels alone, and works for any model"
                        : "");
    }
    job->loading =
        job->computing.peak - before + (job->backend.on_host ? job->backend.memory.peak : 0);
    job->lent = dry ? 0 : left - reserved;
    data->budget->used += job->lent;
    return true;
}

static void close_network(Job *job) {
    predictor_close(job->fold.predictor);
    job->fold.predictor = NULL;
    job->fold.source.data.budget->used -= job->lent;
    job->lent = 0;
}

static bool solve(Job *job, Arena *arena, Result *result, Error *error) {
    const JobSpec *spec = job->spec;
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
    return fit_solve(&fit, &job->tally, arena, result, error) &&
           (!spec->outliers || outliers_find(&fit, &job->spill, result, spec->outlier_list,
                                             spec->plots, arena, error));
}

bool job_run(const JobSpec *spec, Arena *arena, Result *result, Error *error) {
    Job *job = open_job(spec, arena, error);
    if (!job)
        return false;
    const Journal *journal = spec->fold.source.journal;
    const bool is_part = journal_saves_part(journal);
    job->fold.spill = spec->outliers && !is_part ? &job->spill : NULL;
    bool ok = (!job->fold.spill || spill_open(&job->spill, error)) &&
              (!spec->backend || open_network(job, spec->backend->memory.limit, false, error)) &&
              (!spec->sample_frames || journal_merges(journal) || choose_sample(job, error)) &&
              fold_frames(&job->fold, &job->tally, error);
    Effort effort = ok && spec->backend ? predictor_effort(job->fold.predictor) : (Effort){0};
    close_network(job);
    *result = (Result){.frames = job->tally.frames, .atoms = job->tally.atoms};
    ok = ok && (is_part || solve(job, arena, result, error));
    result->device = spec->backend ? spec->backend->name : "cpu";
    result->effort = effort;
    spill_close(&job->spill);
    arena_free(&job->rows);
    return ok;
}

// Sets the footprints of the network, and `*reading` to that of the reader.
static bool rehearse(Job *job, size_t gpu_memory, Plan *plan, size_t *reading, Error *error) {
    const Backend *backend = job->spec->backend;
    Budget *budget = job->fold.source.data.budget;
    size_t before = budget->peak = budget->used;
    job->fold.source.data.threads = job->spec->fold.source.data.threads;
    bool ok = !backend || open_network(job, gpu_memory, true, error);
    job->computing.limit = SIZE_MAX / 2;
    ok = ok && fold_frames(&job->fold, NULL, error);
    if (ok && backend) {
        predictor_footprint(job->fold.predictor, &plan->least, &plan->expected);
        if (backend->on_host)
            plan->least = (Footprint){plan->least.host + plan->least.device, 0};
        plan->least.host = MAX(plan->least.host, job->loading);
    }
    plan->threads = job->fold.source.data.threads;
    *reading = budget->peak - before;
    close_network(job);
    return ok;
}

bool job_plan(const JobSpec *spec, Arena *arena, Plan *plan, Error *error) {
    Job *job = open_job(spec, arena, error);
    if (!job)
        return false;
    const Budget *budget = job->fold.source.data.budget;
    const Backend *backend = spec->backend;
    size_t reading = 0, ignored = 0;
    *plan = (Plan){0};
    job->fold.energies = NULL;
    bool ok = (!spec->sample_frames || choose_sample(job, error)) &&
              rehearse(job, backend ? backend->memory.limit : 0, plan, &reading, error);
    size_t expected = machine_peak_bytes() + plan->expected.host;
    plan->expected.host = expected + expected / 20 + FIT_BYTES / 2;

    // With less GPU memory the passes are smaller, down to one frame.
    Plan smallest = *plan;
    ok = ok && (!backend || backend->on_host || rehearse(job, 1, &smallest, &ignored, error));
    // The reader manages with two batches in flight, and has a fixed share of the budget.
    size_t batches = reading * 2 / (2 * plan->threads + 1);
    size_t needed = MAX(smallest.least.host + LEAST_READING_BYTES,
                        smallest.least.host / (READING_SHARE - 1) * READING_SHARE);
    if (batches > LEAST_READING_BYTES)
        needed = MAX(needed, batches * READING_SHARE);
    plan->least.host = budget->used + (backend ? needed : reading) + FIT_BYTES;
    plan->least.device =
        smallest.least.device + smallest.least.device / 4; // slices grow with the cap
    plan->expected.host = MIN(plan->expected.host, MAX(budget->limit, plan->least.host));
    arena_free(&job->rows);
    return ok;
}
