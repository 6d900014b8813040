#include "stats/engine/networks/predictor.h"

#include "base/machine.h"
#include "base/util.h"
#include "stats/engine/networks/frame_inputs.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { CHECKED_ATOMS = 400 };
#define KEPT_HOST_BYTES (64 * MIB) // from pass to pass; a GPU's seats keep all they have
#define CHECK_TOLERANCE 1e-4       // eV per atom

// A network and the seats that run it.
typedef struct {
    Network *network;
    WorkerState *worker_states;
    int worker_count;
} Engine;

struct Predictor {
    Engine main, check;
    Backend cpu;
    atomic_bool checked;
    const char *arrays[MAX_INPUT_ARRAYS + 1];
    // On a dry backend: the most that one seat held, and the device bytes of the largest scratch
    // and of the largest passes, one for each seat.
    Footprint held;
    size_t scratch, *largest;
    int64_t atoms;
    double seconds; // of all passes, on any backend
    pthread_mutex_t counting;
    pthread_rwlock_t memory; // held for writing by a pass that needs all of it
};

typedef struct {
    int span, frame;
} Place;

typedef struct {
    Predictor *predictor;
    const Batch *batch;
    const SpanPrediction *spans;
    DataSize data_size;
    Place *places; // of the frames to predict
    int *starts;   // of each pass among the places, and then their number
    int pass_count;
    pthread_mutex_t lock;
    atomic_int failed_pass; // the first
    Error *error;
} Job;

static bool engine_open(Engine *engine, const Model *model, Backend *backend, int worker_states,
                        Budget *budget, Error *error) {
    engine->worker_states = calloc(worker_states, sizeof(WorkerState));
    if (!engine->worker_states)
        return FAIL(error, "out of host memory");
    for (; engine->worker_count < worker_states; engine->worker_count++) {
        stream_init(&engine->worker_states[engine->worker_count].stream, backend, budget);
        pool_init(&engine->worker_states[engine->worker_count].pass, backend, budget);
    }
    engine->network = network_load(model, backend, budget, error);
    return engine->network != NULL;
}

static void engine_close(Engine *engine) {
    for (int i = 0; i < engine->worker_count; i++) {
        stream_close(&engine->worker_states[i].stream);
        pool_reset(&engine->worker_states[i].pass, 0);
    }
    network_free(engine->network);
    free(engine->worker_states);
    *engine = (Engine){0};
}

Predictor *predictor_open(const Model *model, Backend *backend, int threads, Budget *budget,
                          Error *error) {
    Predictor *predictor = malloc(sizeof *predictor);
    if (!predictor) {
        error_set(error, "out of host memory");
        return NULL;
    }
    *predictor = (Predictor){.cpu = cpu_backend(cpu_best_level()),
                             .checked = backend->on_host || backend->dry_run,
                             .largest = calloc(threads, sizeof(size_t)),
                             .counting = PTHREAD_MUTEX_INITIALIZER,
                             .memory = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    if (!predictor->largest)
        error_set(error, "out of host memory");
    if (!predictor->largest ||
        !engine_open(&predictor->main, model, backend, threads, budget, error) ||
        (!backend->on_host &&
         !engine_open(&predictor->check, model, &predictor->cpu, 1, budget, error))) {
        predictor_close(predictor);
        return NULL;
    }
    frame_inputs_list_arrays(predictor->main.network, predictor->arrays);
    return predictor;
}

void predictor_close(Predictor *predictor) {
    if (!predictor)
        return;
    engine_close(&predictor->main);
    engine_close(&predictor->check);
    free(predictor->largest);
    free(predictor);
}

bool predictor_make_room(void *context, Budget *budget, size_t bytes, Error *error) {
    Predictor *predictor = context;
    pthread_rwlock_wrlock(&predictor->memory);
    for (int i = 0; i < predictor->main.worker_count; i++) {
        WorkerState *worker_state = &predictor->main.worker_states[i];
        arena_free(&worker_state->pass.host);
        arena_free(&worker_state->stream.scratch.host);
        if (worker_state->stream.backend->on_host) {
            arena_free(&worker_state->pass.device);
            arena_free(&worker_state->stream.scratch.device);
        }
    }
    bool ok = budget_try(budget, bytes, error);
    pthread_rwlock_unlock(&predictor->memory);
    return ok;
}

const char *const *predictor_arrays(const Predictor *predictor) {
    return predictor->arrays;
}

int64_t predictor_batch_atoms(const Predictor *predictor) {
    int64_t pass = network_pass_atoms(predictor->main.network);
    return MAX(MIN(16 * pass, 8192), pass);
}

NetworkCost predictor_cost(const Predictor *predictor) {
    NetworkCost sum = {.seconds = predictor->seconds};
    for (int i = 0; i < predictor->main.worker_count; i++)
        sum.multiply_adds += predictor->main.worker_states[i].stream.multiply_adds;
    return sum;
}

static Footprint held_by(const MemoryPool *pool) {
    return (Footprint){arena_held(&pool->host), arena_held(&pool->device)};
}

static Footprint sum_of(Footprint a, Footprint b) {
    return (Footprint){a.host + b.host, a.device + b.device};
}

static void count_pass(Predictor *predictor, const WorkerState *worker_state, int64_t atoms) {
    Footprint held = sum_of(held_by(&worker_state->pass), held_by(&worker_state->stream.scratch));
    size_t pass = worker_state->pass.device.peak;
    pthread_mutex_lock(&predictor->counting);
    predictor->atoms += atoms;
    predictor->held =
        (Footprint){MAX(predictor->held.host, held.host), MAX(predictor->held.device, held.device)};
    predictor->scratch = MAX(predictor->scratch, worker_state->stream.scratch.device.peak);
    for (size_t *rank = predictor->largest;
         rank < predictor->largest + predictor->main.worker_count; rank++) {
        size_t smaller = MIN(*rank, pass);
        *rank = MAX(*rank, pass);
        pass = smaller;
    }
    pthread_mutex_unlock(&predictor->counting);
}

void predictor_footprint(const Predictor *predictor, Footprint *least, Footprint *more) {
    const Engine *engine = &predictor->main;
    const Backend *backend = engine->worker_states->stream.backend;
    const Footprint network = held_by(network_pool(engine->network));
    *least = sum_of(network, predictor->held);
    // Tables fill their blocks in the order in which threads finish them.
    least->device += backend->on_host ? network.device / 8 : 0;
    *more = (Footprint){0, backend->on_host ? 0 : network.device};
    if (predictor->check.network) {
        Footprint check = held_by(network_pool(predictor->check.network));
        more->host = 64 * MIB; // about what the check's frames take
        least->host += check.host + check.device + more->host;
    }
    // The threads take the largest passes at once, and on the CPU the others help with their
    // blocks.
    for (int i = 0; i < engine->worker_count; i++) {
        size_t pass = predictor->largest[i], scratch = predictor->scratch;
        if (backend->on_host && i * (int64_t)backend->block_atoms < predictor->atoms)
            more->host += pass + scratch;
        if (!backend->on_host && pass) { // what arenas hold counts here, not what they touch
            more->host += GPU_PINNED_BYTES;
            more->device += MAX(pass + pass / 4, backend->arena_bytes) +
                            MAX(scratch + scratch / 4, backend->arena_bytes);
        }
    }
    more->device = MAX(more->device, backend->on_host ? 0 : least->device);
}

static NetworkFrame read_frame(const Job *job, const Network *network, WorkerState *worker_state,
                               Place place) {
    const Span *span = &job->batch->spans[place.span];
    const SpanPrediction *prediction = &job->spans[place.span];
    NetworkFrame frame =
        frame_inputs_read(network, worker_state, span, place.frame, prediction->numbering);
    frame.energies = prediction->energies + (size_t)place.frame * span->atoms;
    frame.cut_atoms = prediction->cut_atoms + place.frame;
    return frame;
}

static bool blame(const Job *job, Place place, Error *error) {
    return span_prefix_error(&job->batch->spans[place.span], place.frame, error);
}

static bool try_pass(const Job *job, const Engine *engine, const Place *places, int count,
                     Worker *worker, Error *error) {
    WorkerState *worker_state = &engine->worker_states[worker_index(worker)];
    Stream *stream = &worker_state->stream;
    int culprit = -1;
    stream_enter(stream);
    NetworkFrame *frames = stream_host(stream, &worker_state->pass, count, sizeof *frames);
    while (!stream->failed && ++culprit < count)
        frames[culprit] = read_frame(job, engine->network, worker_state, places[culprit]);
    // A dry pass keeps its blocks to itself, so that it takes what one that runs alone would.
    if (!stream->failed)
        network_run(
            engine->network, stream->backend->dry_run ? worker_state : engine->worker_states,
            stream->backend->dry_run ? NULL : worker, frames, count, job->data_size, &culprit);
    stream_wait(stream);
    int64_t atoms = 0;
    for (int i = 0; stream->backend->dry_run && i < count; i++)
        atoms += job->batch->spans[places[i].span].atoms;
    if (stream->backend->dry_run)
        count_pass(job->predictor, worker_state, atoms);
    bool starved = stream->failed && stream->error.code == ERROR_OUT_OF_MEMORY;
    size_t keep = starved || stream->backend->dry_run ? 0
                  : stream->backend->on_host          ? KEPT_HOST_BYTES
                                                      : SIZE_MAX;
    pool_recycle(&worker_state->pass, keep);
    pool_recycle(&stream->scratch, keep);
    if (!stream->failed)
        return true;
    *error = stream->error;
    return count == 1 || (culprit >= 0 && !starved)
               ? blame(job, places[MAX(culprit, 0) % count], error)
               : false;
}

// Runs while no other pass does. The depth is the logarithm of the count.
static bool try_alone(const Job *job, const Place *places, int count, // NOLINT(misc-no-recursion)
                      Error *error) {
    const Engine *engine = &job->predictor->main;
    for (int i = 0; i < engine->worker_count; i++) {
        pool_reset(&engine->worker_states[i].pass, 0);
        pool_reset(&engine->worker_states[i].stream.scratch, 0);
    }
    if (try_pass(job, engine, places, count, NULL, error))
        return true;
    return error->code == ERROR_OUT_OF_MEMORY && count > 1 &&
           try_alone(job, places, count / 2, error) &&
           try_alone(job, places + count / 2, count - count / 2, error);
}

static double frame_energy(const Job *job, Place place) {
    size_t atoms = job->batch->spans[place.span].atoms;
    double sum = 0;
    for (size_t i = 0; i < atoms; i++)
        sum += job->spans[place.span].energies[place.frame * atoms + i];
    return sum;
}

static bool run_pass(const Job *job, const Place *places, int count, Worker *worker, Error *error) {
    Predictor *predictor = job->predictor;
    const double start = machine_seconds();
    pthread_rwlock_rdlock(&predictor->memory);
    bool ok = try_pass(job, &predictor->main, places, count, worker, error);
    pthread_rwlock_unlock(&predictor->memory);
    if (!ok && error->code == ERROR_OUT_OF_MEMORY) {
        pthread_rwlock_wrlock(&predictor->memory);
        ok = try_alone(job, places, count, error);
        pthread_rwlock_unlock(&predictor->memory);
    }
    pthread_mutex_lock(&predictor->counting);
    predictor->seconds += machine_seconds() - start;
    pthread_mutex_unlock(&predictor->counting);
    return ok;
}

// The CPU goes first, so that the energies that stay are the GPU's whichever pass is checked.
static bool run_checked_pass(const Job *job, const Place *places, int count, Worker *worker,
                             Error *error) {
    double on_cpu[CHECKED_ATOMS];
    int checked = 0;
    for (int atoms = 0; checked < count && atoms < CHECKED_ATOMS; checked++) {
        if (!try_pass(job, &job->predictor->check, places + checked, 1, NULL, error))
            return false;
        on_cpu[checked] = frame_energy(job, places[checked]);
        atoms += job->batch->spans[places[checked].span].atoms;
    }
    engine_close(&job->predictor->check);
    if (!run_pass(job, places, count, worker, error))
        return false;
    for (int i = 0; i < checked; i++) {
        double on_gpu = frame_energy(job, places[i]);
        if (!(fabs(on_gpu - on_cpu[i]) <=
              CHECK_TOLERANCE * job->batch->spans[places[i].span].atoms)) {
            error_set(error, "the GPU gives %.6f eV and the CPU %.6f eV; use --device cpu", on_gpu,
                      on_cpu[i]);
            return blame(job, places[i], error);
        }
    }
    return true;
}

static void pass_task(void *argument, int pass, Worker *worker) {
    Job *job = argument;
    Error error;
    const Place *places = job->places + job->starts[pass];
    int count = job->starts[pass + 1] - job->starts[pass];
    if (pass > job->failed_pass || (atomic_exchange(&job->predictor->checked, true)
                                        ? run_pass
                                        : run_checked_pass)(job, places, count, worker, &error))
        return;
    pthread_mutex_lock(&job->lock);
    if (pass < job->failed_pass) {
        job->failed_pass = pass;
        *job->error = error;
    }
    pthread_mutex_unlock(&job->lock);
}

bool predictor_run(Predictor *predictor, Batch *batch, const SpanPrediction *spans,
                   DataSize data_size, Worker *worker, Error *error) {
    Job job = {.predictor = predictor,
               .batch = batch,
               .spans = spans,
               .data_size = data_size,
               .places = ARENA_ARRAY(&batch->arena, Place, batch->frames, error),
               .starts = ARENA_ARRAY(&batch->arena, int, batch->frames + 1, error),
               .lock = PTHREAD_MUTEX_INITIALIZER,
               .error = error};
    if (!job.places || !job.starts)
        return false;
    const int64_t most = network_pass_atoms(predictor->main.network);
    int count = 0;
    int64_t atoms = 0;
    for (int span = 0; span < batch->span_count; span++)
        for (int frame = 0; spans[span].energies && frame < batch->spans[span].frames; frame++) {
            atoms += batch->spans[span].atoms;
            if (count == 0 || atoms > most + most / 5) {
                job.starts[job.pass_count++] = count;
                atoms = batch->spans[span].atoms;
            }
            job.places[count++] = (Place){span, frame};
        }
    job.starts[job.pass_count] = count;
    job.failed_pass = job.pass_count;
    worker_share(worker, job.pass_count, pass_task, &job);
    return job.failed_pass == job.pass_count;
}
