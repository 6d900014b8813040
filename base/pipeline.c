#include "base/pipeline.h"

#include "base/util.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define STACK_BYTES (2 * MIB - 64 * KIB) // too small for a huge page

typedef struct {
    ArenaGate gate;
    Pipeline *pipeline;
    Arena *arena; // may be NULL
    size_t held;  // by that
    int step;     // the next one to run
    bool busy, failed;
    size_t bytes;
    Error error;
} Slot;

typedef struct SharedTasks {
    struct SharedTasks *next;
    Task task;
    void *argument;
    int count, depth, helpers;
    atomic_int started;
} SharedTasks;

struct Worker {
    Pipeline *pipeline;
    pthread_t thread;
    int index;
    int depth; // how many shared tasks it is inside
};

struct Pipeline {
    PipelineSpec spec;
    pthread_mutex_t lock;
    pthread_cond_t work_changed, item_finished;
    Slot *slots;
    Worker *workers;
    int started_workers;
    size_t held; // by all slots
    Budget *budget;
    size_t thread_bytes;
    SharedTasks *shared;
    int64_t oldest, produced; // the ring holds the items from oldest to produced - 1
    bool holding;             // the caller has the oldest item
    bool producing, ended, stopping;
};

static Slot *slot_of(Pipeline *pipeline, int64_t number) {
    return &pipeline->slots[number % pipeline->spec.slots];
}

static void *item_of(Pipeline *pipeline, int64_t number) {
    return (char *)pipeline->spec.items + number % pipeline->spec.slots * pipeline->spec.item_size;
}

// The oldest item never waits, and the thread that ends an item takes the oldest step that is left.
// So the work goes on even if all other threads wait here.
static void wait_for_room(ArenaGate *gate, size_t bytes) {
    Slot *slot = (Slot *)gate;
    Pipeline *pipeline = slot->pipeline;
    pthread_mutex_lock(&pipeline->lock);
    for (const Slot *oldest; (oldest = slot_of(pipeline, pipeline->oldest)) != slot &&
                             pipeline->held - oldest->held + bytes > pipeline->spec.capacity &&
                             !pipeline->stopping;)
        pthread_cond_wait(&pipeline->work_changed, &pipeline->lock);
    slot->held += bytes;
    pipeline->held += bytes;
    pthread_mutex_unlock(&pipeline->lock);
}

// With the lock held, while no thread works on the slot.
static void measure(Pipeline *pipeline, Slot *slot) {
    pipeline->held -= slot->held;
    slot->held = slot->arena ? arena_held(slot->arena) : 0;
    pipeline->held += slot->held;
    if (pipeline->budget)
        raise_peak(&pipeline->budget->largest_item, slot->held);
}

static void run_tasks(SharedTasks *tasks, Worker *worker) {
    int depth = worker->depth;
    worker->depth = tasks->depth + 1;
    for (int index; (index = atomic_fetch_add(&tasks->started, 1)) < tasks->count;)
        tasks->task(tasks->argument, index, worker);
    worker->depth = depth;
}

// The try_ functions are called with the lock held. They release it while they work, and say
// whether there was anything to do.

static bool try_help(Pipeline *pipeline, Worker *worker, int least_depth) {
    SharedTasks *best = NULL; // the outermost tasks are the largest
    for (SharedTasks *tasks = pipeline->shared; tasks; tasks = tasks->next)
        if (tasks->depth >= least_depth && atomic_load(&tasks->started) < tasks->count &&
            (!best || tasks->depth <= best->depth))
            best = tasks;
    if (!best)
        return false;
    best->helpers++;
    pthread_mutex_unlock(&pipeline->lock);
    run_tasks(best, worker);
    pthread_mutex_lock(&pipeline->lock);
    if (--best->helpers == 0)
        pthread_cond_broadcast(&pipeline->work_changed);
    return true;
}

static int64_t find_runnable(Pipeline *pipeline) {
    const PipelineSpec *spec = &pipeline->spec;
    int slowest = spec->step_count; // the earliest step that an older item has yet to finish
    size_t bytes = 0;
    for (int64_t number = pipeline->oldest; number < pipeline->produced; number++) {
        Slot *slot = slot_of(pipeline, number);
        bytes += slot->bytes;
        if (slot->failed || (bytes > spec->capacity && number > pipeline->oldest))
            break;
        if (!slot->busy && slot->step < spec->step_count &&
            (!spec->steps[slot->step].ordered || slowest > slot->step))
            return number;
        if (slot->step < slowest)
            slowest = slot->step;
    }
    return -1;
}

static void announce(Pipeline *pipeline, Slot *slot) {
    measure(pipeline, slot);
    if (pipeline->ended || slot->step == pipeline->spec.step_count)
        pthread_cond_signal(&pipeline->item_finished);
    pthread_cond_broadcast(&pipeline->work_changed);
}

static bool try_step(Pipeline *pipeline, Worker *worker) {
    int64_t number = find_runnable(pipeline);
    if (number < 0)
        return false;
    Slot *slot = slot_of(pipeline, number);
    const Step *step = &pipeline->spec.steps[slot->step];
    slot->busy = true;
    pthread_mutex_unlock(&pipeline->lock);
    bool ok = step->run(pipeline->spec.context, item_of(pipeline, number), worker, &slot->error);
    pthread_mutex_lock(&pipeline->lock);
    slot->busy = false;
    slot->step += ok;
    slot->failed = !ok;
    pipeline->ended |= !ok;
    announce(pipeline, slot);
    return true;
}

static bool is_full(Pipeline *pipeline) {
    if (pipeline->produced - pipeline->oldest == pipeline->spec.slots)
        return true;
    size_t bytes = 0;
    for (int64_t number = pipeline->oldest; number < pipeline->produced; number++)
        bytes += slot_of(pipeline, number)->bytes;
    return bytes > pipeline->spec.capacity;
}

static bool try_produce(Pipeline *pipeline) {
    int64_t number = pipeline->produced;
    if (pipeline->producing || pipeline->ended || is_full(pipeline))
        return false;
    Slot *slot = slot_of(pipeline, number);
    size_t bytes = 0;
    pipeline->producing = true;
    pthread_mutex_unlock(&pipeline->lock);
    Next next = pipeline->spec.produce(pipeline->spec.context, item_of(pipeline, number), &bytes,
                                       &slot->error);
    pthread_mutex_lock(&pipeline->lock);
    pipeline->producing = false;
    pipeline->ended |= next != NEXT_READY;
    pipeline->produced += next != NEXT_END;
    slot->step = 0;
    slot->bytes = bytes;
    slot->failed = next == NEXT_FAILED;
    announce(pipeline, slot);
    return true;
}

static void *work(void *argument) {
    Worker *worker = argument;
    Pipeline *pipeline = worker->pipeline;
    pthread_mutex_lock(&pipeline->lock);
    while (!pipeline->stopping)
        if (!try_step(pipeline, worker) && !try_produce(pipeline) && !try_help(pipeline, worker, 0))
            pthread_cond_wait(&pipeline->work_changed, &pipeline->lock);
    pthread_mutex_unlock(&pipeline->lock);
    return NULL;
}

static void attach_arenas(Pipeline *pipeline) {
    const PipelineSpec *spec = &pipeline->spec;
    for (int i = 0; spec->arena && i < spec->slots; i++) {
        Slot *slot = &pipeline->slots[i];
        *slot = (Slot){.gate.pass = wait_for_room,
                       .pipeline = pipeline,
                       .arena = (Arena *)((char *)spec->arena + i * spec->item_size)};
        slot->arena->gate = &slot->gate;
        slot->arena->is_optional = true;
    }
}

static bool start_threads(Pipeline *pipeline, Error *error) {
    Budget *budget = pipeline->budget;
    size_t count = pipeline->spec.threads;
    if (budget)
        count = CLAMP(budget_share(budget->limit) / PIPELINE_THREAD_BYTES, 1, count);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    bool ok = budget_charge_optional(budget, count * PIPELINE_THREAD_BYTES, error);
    pipeline->thread_bytes = ok ? count * PIPELINE_THREAD_BYTES : 0;
    for (int i = 0; ok && i < (int)count; i++) {
        Worker *worker = &pipeline->workers[i];
        *worker = (Worker){.pipeline = pipeline, .index = i};
        int status = pthread_create(&worker->thread, &attributes, work, worker);
        ok = status == 0 || FAIL(error, "cannot start thread %d of %zu: %s; try fewer with -j",
                                 i + 1, count, strerror(status));
        pipeline->started_workers += ok;
    }
    pthread_attr_destroy(&attributes);
    return ok;
}

Pipeline *pipeline_start(const PipelineSpec *spec, Error *error) {
    assert(spec->slots > 0 && spec->threads > 0);
    Pipeline *pipeline = malloc(sizeof *pipeline);
    Slot *slots = calloc(spec->slots, sizeof *slots);
    Worker *workers = calloc(spec->threads, sizeof *workers);
    if (!pipeline || !slots || !workers) {
        free(pipeline);
        free(slots);
        free(workers);
        error_no_memory(error);
        return NULL;
    }
    *pipeline = (Pipeline){.spec = *spec,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .work_changed = PTHREAD_COND_INITIALIZER,
                           .item_finished = PTHREAD_COND_INITIALIZER,
                           .slots = slots,
                           .workers = workers,
                           .budget = spec->arena ? spec->arena->budget : NULL};
    attach_arenas(pipeline);
    if (start_threads(pipeline, error))
        return pipeline;
    pipeline_stop(pipeline);
    return NULL;
}

static void release_oldest(Pipeline *pipeline) {
    Slot *slot = slot_of(pipeline, pipeline->oldest);
    measure(pipeline, slot);
    if (slot->arena && pipeline->held > pipeline->spec.capacity) {
        arena_free(slot->arena);
        measure(pipeline, slot);
    }
    pipeline->holding = false;
    pipeline->oldest++;
    pthread_cond_broadcast(&pipeline->work_changed);
}

Next pipeline_take(Pipeline *pipeline, void **item, Error *error) {
    pthread_mutex_lock(&pipeline->lock);
    if (pipeline->holding)
        release_oldest(pipeline);
    Slot *slot = slot_of(pipeline, pipeline->oldest);
    while (pipeline->oldest == pipeline->produced
               ? !pipeline->ended
               : !slot->failed && slot->step < pipeline->spec.step_count)
        pthread_cond_wait(&pipeline->item_finished, &pipeline->lock);

    Next next = NEXT_END;
    if (pipeline->oldest < pipeline->produced)
        next = slot->failed ? NEXT_FAILED : NEXT_READY;
    if (next == NEXT_FAILED)
        *error = slot->error;
    pipeline->holding = next == NEXT_READY;
    *item = item_of(pipeline, pipeline->oldest);
    pthread_mutex_unlock(&pipeline->lock);
    return next;
}

void pipeline_stop(Pipeline *pipeline) {
    if (!pipeline)
        return;
    pthread_mutex_lock(&pipeline->lock);
    pipeline->stopping = true;
    pthread_cond_broadcast(&pipeline->work_changed);
    pthread_mutex_unlock(&pipeline->lock);
    for (int i = 0; i < pipeline->started_workers; i++)
        pthread_join(pipeline->workers[i].thread, NULL);
    for (int i = 0; pipeline->spec.arena && i < pipeline->spec.slots; i++)
        pipeline->slots[i].arena->gate = NULL;
    budget_refund_optional(pipeline->budget, pipeline->thread_bytes);
    free(pipeline->slots);
    free(pipeline->workers);
    free(pipeline);
}

int worker_index(const Worker *worker) {
    return worker ? worker->index : 0;
}

void worker_share(Worker *worker, int count, Task task, void *argument) {
    if (!worker) {
        for (int i = 0; i < count; i++)
            task(argument, i, NULL);
        return;
    }
    Pipeline *pipeline = worker->pipeline;
    SharedTasks tasks = {
        .task = task, .argument = argument, .count = count, .depth = worker->depth};
    if (count <= 1) {
        run_tasks(&tasks, worker);
        return;
    }
    pthread_mutex_lock(&pipeline->lock);
    tasks.next = pipeline->shared;
    pipeline->shared = &tasks;
    pthread_cond_broadcast(&pipeline->work_changed);
    pthread_mutex_unlock(&pipeline->lock);

    run_tasks(&tasks, worker);

    pthread_mutex_lock(&pipeline->lock);
    SharedTasks **link = &pipeline->shared;
    while (*link != &tasks)
        link = &(*link)->next;
    *link = tasks.next;
    while (tasks.helpers > 0)
        if (!try_help(pipeline, worker, tasks.depth + 1))
            pthread_cond_wait(&pipeline->work_changed, &pipeline->lock);
    pthread_mutex_unlock(&pipeline->lock);
}
