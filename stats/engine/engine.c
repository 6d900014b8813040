#include "stats/engine/engine.h"

#include "base/machine.h"
#include "base/util.h"
#include "stats/engine/networks/frame_inputs.h"
#include "stats/engine/reading/numbered_types.h"
#include "stats/engine/reading/prescan.h"

#include <assert.h>
#include <string.h>

enum { MAX_READ_ARRAYS = 32 };

typedef struct {
    Engine *engine;
    const EngineSpec *spec;
    const Computation *computation;
    ReadingSpec reading;
    Sample sample;
} EngineRun;

typedef struct {
    const char *names[MAX_READ_ARRAYS + 1];
    int count;
} ArrayList;

static void add_arrays(ArrayList *list, const char *const *names) {
    for (; names && *names; names++) {
        int at = 0;
        while (at < list->count && strcmp(list->names[at], *names) != 0)
            at++;
        assert(at < MAX_READ_ARRAYS);
        if (at == list->count)
            list->names[list->count++] = *names;
    }
}

static bool measure_systems(void *sample, BatchItem *item, Error *error) {
    return sample_measure(sample, &item->batch, error);
}

// An extra reading must not repeat the warnings of the main one.
static void silence(ReaderOptions *data) {
    data->skipped = data->warn = NULL;
    if (data->skip_bad)
        data->broken = NULL;
}

// A sample needs the lengths of all systems, in every part. That takes a reading of its own.
static bool choose_sample(EngineRun *run, Error *error) {
    const EngineSpec *spec = run->spec;
    if (!spec->sample_frames || journal_merges(spec->journal))
        return true;
    ReadingSpec lengths = run->reading;
    lengths.data.arrays = NO_ARRAYS;
    lengths.data.min_distance = 0;
    lengths.journal = NULL;
    silence(&lengths.data);
    run->sample = sample_new(spec->sample_frames, spec->seed, spec->data.budget);
    run->reading.sample = &run->sample;
    return reading_run(&lengths, &(Reduction){.context = &run->sample, .take = measure_systems},
                       error);
}

static bool computes(const Computation *computation) {
    return computation->network_count || computation->workspace_bytes;
}

// Chooses the number of threads, and gives them the networks and their workspaces.
static bool open_workers(EngineRun *run, const Backend *backend, Error *error) {
    const Computation *computation = run->computation;
    const bool is_dry = run->spec->plan != NULL;
    Budget *budget = run->spec->data.budget;
    int *threads = &run->reading.data.threads;
    *threads = run->spec->data.threads;
    if (computes(computation))
        *threads = (int)CLAMP(budget_left(budget) / THREAD_BYTES, 1, (size_t)*threads);
    assert(backend || !computation->network_count);
    return (!computation->network_count ||
            network_set_open(&run->engine->networks, computation->networks,
                             computation->network_count, backend, is_dry, threads, budget,
                             error)) &&
           (!computation->workspace_bytes ||
            workspaces_open(&run->engine->workspaces, *threads, computation->workspace_bytes,
                            is_dry, budget, error));
}

static void close_workers(Engine *engine) {
    network_set_close(&engine->networks);
    workspaces_close(&engine->workspaces);
}

static bool read_frames(const EngineRun *run, Error *error) {
    const Computation *computation = run->computation;
    const NetworkSet *networks = &run->engine->networks;
    ArrayList arrays = {0};
    add_arrays(&arrays, computation->arrays);
    for (int i = 0; i < networks->count; i++) {
        const char *inputs[MAX_INPUT_ARRAYS + 1];
        frame_inputs_list_arrays(predictor_network(networks->predictors[i]), inputs);
        add_arrays(&arrays, inputs);
    }
    ReadingSpec reading = run->reading;
    reading.data.arrays = arrays.names;
    reading.data.batch_atoms =
        networks->count ? network_set_batch_atoms(networks) : computation->batch_atoms;
    Reduction reduction = computation->reduction;
    reduction.atom_bytes += networks->count * sizeof(double); // the predicted energies

    if (!numbered_types_check(&run->reading, error))
        return false;
    if (run->spec->plan)
        reduction.take = NULL;
    else if (computation->begin)
        computation->begin(reduction.context);
    if (network_set_has_optional_tables(networks))
        run->engine->prescanned = prescan_data_size(&run->reading);
    return reading_run(&reading, &reduction, error);
}

static bool compute(EngineRun *run, Error *error) {
    Engine *engine = run->engine;
    bool ok = open_workers(run, run->spec->backend, error) && choose_sample(run, error) &&
              read_frames(run, error);
    engine->network_cost = network_set_cost(&engine->networks);
    close_workers(engine);
    return ok;
}

static bool run_dry(EngineRun *run, const Backend *backend, DryRun *found, Error *error) {
    Engine *engine = run->engine;
    bool ok = open_workers(run, backend, error) && read_frames(run, error);
    if (ok)
        *found = (DryRun){.threads = run->reading.data.threads,
                          .networks = network_set_memory(&engine->networks),
                          .workspaces = workspaces_use(&engine->workspaces)};
    close_workers(engine);
    return ok;
}

static bool make_plan(EngineRun *run, Error *error) {
    const Computation *computation = run->computation;
    const Backend *backend = run->spec->backend;
    Budget *budget = run->spec->data.budget;
    assert(!run->spec->journal);
    if (computes(computation)) // the job may need more than the cap, and its plan must say so
        budget->is_watched = false;
    DryRun found;
    if (!choose_sample(run, error) || !run_dry(run, backend, &found, error))
        return false;
    found.process_bytes = machine_peak_bytes();

    // With less GPU memory the passes are smaller, down to one frame.
    if (computation->network_count && !backend->on_host) {
        Backend smallest = *backend;
        smallest.memory.limit = 1;
        silence(&run->reading.data);
        DryRun least;
        if (!run_dry(run, &smallest, &least, error))
            return false;
        found.networks.least = least.networks.least;
    }
    if (computation->sums_bytes)
        found.sums_bytes = computation->sums_bytes(run->engine->numbering.types.count);
    plan_add_reading(run->spec->plan, budget, &found);
    return true;
}

bool engine_run(Engine *engine, const EngineSpec *spec, const Computation *computation,
                Arena *arena, Error *error) {
    *engine = (Engine){0};
    EngineRun run = {.engine = engine,
                     .spec = spec,
                     .computation = computation,
                     .reading = {.data = spec->data,
                                 .numbering = &engine->numbering,
                                 .journal = spec->journal,
                                 .progress = spec->progress}};
    bool ok = numbering_start(&engine->numbering, computation->model_types, spec->data.type_map,
                              arena, error) &&
              (spec->plan ? make_plan(&run, error) : compute(&run, error));
    sample_free(&run.sample);
    return ok;
}

SpanPrediction *engine_predict(const Engine *engine, int network, BatchItem *item,
                               bool (*wanted)(const Span *span), Worker *worker, Error *error) {
    assert(network < engine->networks.count);
    Batch *batch = &item->batch;
    SpanPrediction *all = ARENA_ZEROED(&batch->arena, SpanPrediction, batch->span_count, error);
    if (!all)
        return NULL;
    for (int i = 0; i < batch->span_count; i++) {
        const Span *span = &batch->spans[i];
        if (wanted && !wanted(span))
            continue;
        const size_t atoms = (size_t)span->frames * span->atoms;
        all[i] =
            (SpanPrediction){.numbering = item->numbers[i],
                             .energies = ARENA_ARRAY(&batch->arena, double, atoms, error),
                             .cut_atoms = ARENA_ARRAY(&batch->arena, int, span->frames, error)};
        if (!all[i].energies || !all[i].cut_atoms)
            return NULL;
    }
    const DataSize size = {.atoms = MAX(engine->prescanned.atoms, item->position.atoms),
                           .types = MAX(engine->prescanned.types, item->position.seen_count)};
    return predictor_run(engine->networks.predictors[network], batch, all, size, worker, error)
               ? all
               : NULL;
}
