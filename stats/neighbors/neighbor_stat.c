#include "stats/neighbors/neighbor_stat.h"

#include "base/util.h"
#include "stats/neighbors/frame_neighbors.h"

#include <assert.h>

enum { BATCH_ATOMS = 16384, MAX_READ_ARRAYS = 8 };

typedef struct {
    Engine engine;
    NeighborCounter counter;
    const ExtraSums *extra;
    NeighborStat *whole; // of the batches that were taken
} NeighborJob;

int neighbor_stat_slots(int most, double ratio) {
    return ROUND_UP((int)(most * ratio), 4);
}

static bool count_batch(void *context, BatchItem *item, Worker *worker, Error *error) {
    const NeighborCounter *counter = &((NeighborJob *)context)->counter;
    Batch *batch = &item->batch;
    item->own =
        neighbor_stat_new(item->position.name_count, counter->cutoff_count, &batch->arena, error);
    for (int i = 0; item->own && i < batch->span_count; i++)
        for (int frame = 0; frame < batch->spans[i].frames; frame++)
            if (!frame_neighbors_add(counter, item->own, &batch->spans[i], frame, item->numbers[i],
                                     worker, error))
                return false;
    return item->own != NULL;
}

static bool take(void *context, BatchItem *item, Error *error) {
    const NeighborJob *job = context;
    neighbor_stat_add(job->whole, item->own);
    return !job->extra->take || job->extra->take(job->extra->context, item, error);
}

static void save(void *context, RecordWriter *out) {
    const NeighborJob *job = context;
    put_list(out, 1 + (size_t)job->extra->count);
    neighbor_stat_save(job->whole, out);
    for (int i = 0; i < job->extra->count; i++)
        put_real(out, job->extra->values[i]);
}

static void restore(void *context, Cursor *sums, const SavedTypes *types) {
    const NeighborJob *job = context;
    neighbor_stat_restore(job->whole, sums, types);
    for (int i = 0; i < job->extra->count; i++)
        job->extra->values[i] += take_real(sums);
}

NeighborStat *neighbor_stat_run(const NeighborStatSpec *spec, const EngineSpec *engine_spec,
                                Numbering *numbering, Arena *arena, Error *error) {
    NeighborJob job = {.counter = {.engine = &job.engine,
                                   .cutoffs = spec->cutoffs,
                                   .cutoff_count = spec->cutoff_count,
                                   .type_count = spec->model_types ? spec->model_types->count : 0},
                       .extra = &spec->extra,
                       .whole = neighbor_stat_new(MAX_TYPES, spec->cutoff_count, arena, error)};
    for (int i = 0; i < spec->cutoff_count; i++)
        job.counter.largest_cutoff = MAX(job.counter.largest_cutoff, spec->cutoffs[i].cutoff);
    const char *arrays[MAX_READ_ARRAYS] = {"coord", "box"};
    for (int i = 0, count = 2; spec->extra.arrays && spec->extra.arrays[i]; i++) {
        assert(count + 1 < MAX_READ_ARRAYS);
        arrays[count++] = spec->extra.arrays[i];
    }
    const Computation computation = {
        .model_types = spec->model_types,
        .arrays = arrays,
        .batch_atoms = BATCH_ATOMS,
        .workspace_bytes = FRAME_NEIGHBORS_OWN_BYTES,
        .reduction = {.context = &job,
                      .atom_bytes = SEARCH_ATOM_BYTES,
                      .work = count_batch,
                      .take = take,
                      .codec = {.context = &job, .save = save, .restore = restore}}};
    if (!job.whole || !neighbor_stat_keep_names(job.whole, arena, error) ||
        !engine_run(&job.engine, engine_spec, &computation, arena, error))
        return NULL;
    if (job.whole->atoms == 0 && !engine_spec->plan && !journal_saves_part(engine_spec->journal)) {
        error_set(error, "%s: no frame has any atoms", engine_spec->data.inputs[0]);
        return NULL;
    }
    *numbering = job.engine.numbering;
    return job.whole;
}
