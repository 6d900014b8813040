#include "stats/engine/networks/predictor.h"

#include "base/machine.h"
#include "stats/engine/networks/gpu_check.h"

#include <assert.h>
#include <stdlib.h>

struct Predictor {
    const Backend *backend;
    LoadedNetwork loaded;
    GpuCheck gpu_check;
    PassMemory memory;      // only in a dry run
    pthread_rwlock_t pools; // held for reading by a pass, and for writing by one that runs alone
    double seconds;         // of all passes
    pthread_mutex_t seconds_lock;
};

// The passes of one batch.
typedef struct {
    Predictor *predictor;
    PassFrames all;
    int *starts; // of each pass among all the frames, and then their number
    int count;
    pthread_mutex_t lock;
    atomic_int first_failed; // `count` if none has
    Error *error;            // of that pass
} BatchPasses;

Predictor *predictor_open(const Model *model, Backend *backend, int threads, Budget *budget,
                          Error *error) {
    Predictor *predictor = malloc(sizeof *predictor);
    if (!predictor) {
        error_no_memory(error);
        return NULL;
    }
    *predictor = (Predictor){.backend = backend,
                             .loaded.memory = backend->dry_run ? &predictor->memory : NULL,
                             .pools = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                             .seconds_lock = PTHREAD_MUTEX_INITIALIZER};
    if ((backend->dry_run && !pass_memory_open(&predictor->memory, threads, error)) ||
        !loaded_network_open(&predictor->loaded, model, backend, threads, budget, error) ||
        (!backend->on_host && !gpu_check_open(&predictor->gpu_check, model, budget, error))) {
        predictor_close(predictor);
        return NULL;
    }
    return predictor;
}

void predictor_close(Predictor *predictor) {
    if (!predictor)
        return;
    loaded_network_close(&predictor->loaded);
    gpu_check_close(&predictor->gpu_check);
    pass_memory_close(&predictor->memory);
    free(predictor);
}

const Network *predictor_network(const Predictor *predictor) {
    return predictor->loaded.network;
}

bool predictor_make_room(Predictor *predictor, Budget *budget, size_t bytes, Error *error) {
    pthread_rwlock_wrlock(&predictor->pools);
    loaded_network_free_host_pools(&predictor->loaded);
    bool ok = budget_try(budget, bytes, error);
    pthread_rwlock_unlock(&predictor->pools);
    return ok;
}

NetworkCost predictor_cost(const Predictor *predictor) {
    NetworkCost cost = {.seconds = predictor->seconds};
    for (int i = 0; i < predictor->loaded.worker_count; i++)
        cost.multiply_adds += predictor->loaded.workers[i].stream.multiply_adds;
    return cost;
}

NetworkMemory predictor_memory(const Predictor *predictor) {
    assert(predictor->backend->dry_run);
    return pass_memory_estimate(&predictor->memory, predictor->backend, predictor->loaded.network,
                                predictor->gpu_check.on_cpu.network);
}

// Runs while no other pass does. The depth is the logarithm of the count.
// NOLINTNEXTLINE(misc-no-recursion)
static bool run_alone(const LoadedNetwork *loaded, PassFrames pass, Error *error) {
    loaded_network_free_pools(loaded);
    if (loaded_network_run(loaded, pass, NULL, error))
        return true;
    const int half = pass.count / 2;
    return error->code == ERROR_OUT_OF_MEMORY && half > 0 &&
           run_alone(loaded, pass_frames_slice(pass, 0, half), error) &&
           run_alone(loaded, pass_frames_slice(pass, half, pass.count - half), error);
}

static bool run_pass(Predictor *predictor, PassFrames pass, Worker *worker, Error *error) {
    const double start = machine_seconds();
    pthread_rwlock_rdlock(&predictor->pools);
    bool ok = loaded_network_run(&predictor->loaded, pass, worker, error);
    pthread_rwlock_unlock(&predictor->pools);
    if (!ok && error->code == ERROR_OUT_OF_MEMORY) {
        pthread_rwlock_wrlock(&predictor->pools);
        ok = run_alone(&predictor->loaded, pass, error);
        pthread_rwlock_unlock(&predictor->pools);
    }
    pthread_mutex_lock(&predictor->seconds_lock);
    predictor->seconds += machine_seconds() - start;
    pthread_mutex_unlock(&predictor->seconds_lock);
    return ok;
}

static bool run_and_check(Predictor *predictor, PassFrames pass, Worker *worker, Error *error) {
    GpuCheck *check = &predictor->gpu_check;
    if (predictor->backend->dry_run || !gpu_check_claim(check))
        return run_pass(predictor, pass, worker, error);
    return gpu_check_before(check, pass, error) && run_pass(predictor, pass, worker, error) &&
           gpu_check_after(check, pass, error);
}

// The error that is reported is the first in the order of the data, whichever thread meets it.
static void pass_task(void *argument, int number, Worker *worker) {
    BatchPasses *passes = argument;
    const int first = passes->starts[number];
    const PassFrames pass =
        pass_frames_slice(passes->all, first, passes->starts[number + 1] - first);
    Error error;
    if (number > passes->first_failed || run_and_check(passes->predictor, pass, worker, &error))
        return;
    pthread_mutex_lock(&passes->lock);
    if (number < passes->first_failed) {
        passes->first_failed = number;
        *passes->error = error;
    }
    pthread_mutex_unlock(&passes->lock);
}

// A pass may be a fifth larger than the network asks for.
static void cut_into_passes(BatchPasses *passes, FrameIndex *frames) {
    PassFrames *all = &passes->all;
    const int64_t wanted = network_pass_atoms(passes->predictor->loaded.network);
    int64_t atoms = 0;
    for (int i = 0; i < all->batch->span_count; i++) {
        const Span *span = &all->batch->spans[i];
        for (int frame = 0; all->predictions[i].energies && frame < span->frames; frame++) {
            atoms += span->atoms;
            if (all->count == 0 || atoms > wanted + wanted / 5) {
                passes->starts[passes->count++] = all->count;
                atoms = span->atoms;
            }
            frames[all->count++] = (FrameIndex){i, frame};
        }
    }
    passes->starts[passes->count] = all->count;
}

bool predictor_run(Predictor *predictor, Batch *batch, const SpanPrediction *predictions,
                   DataSize data_size, Worker *worker, Error *error) {
    FrameIndex *frames = ARENA_ARRAY(&batch->arena, FrameIndex, batch->frames, error);
    BatchPasses passes = {.predictor = predictor,
                          .all = {.batch = batch,
                                  .predictions = predictions,
                                  .data_size = data_size,
                                  .frames = frames},
                          .starts = ARENA_ARRAY(&batch->arena, int, batch->frames + 1, error),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .error = error};
    if (!frames || !passes.starts)
        return false;
    cut_into_passes(&passes, frames);
    passes.first_failed = passes.count;
    worker_share(worker, passes.count, pass_task, &passes);
    return passes.first_failed == passes.count;
}
