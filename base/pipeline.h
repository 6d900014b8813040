// A bounded, ordered pipeline. Worker threads fill a ring of items and carry each through a list
// of steps; the caller takes the finished items in the order in which they were produced.
#pragma once

#include "base/arena.h"

typedef struct Pipeline Pipeline;
typedef struct Worker Worker;

typedef enum { NEXT_FAILED, NEXT_READY, NEXT_END } Next;

typedef struct {
    bool (*run)(void *context, void *item, Worker *worker, Error *error);
    bool ordered; // sees one item at a time, in order
} Step;

typedef struct {
    void *context;
    // Fills the next item; never called twice at once. `*bytes` starts at 0 and may be set to the
    // memory that the steps will need for the item.
    Next (*produce)(void *context, void *item, size_t *bytes, Error *error);
    const Step *steps;
    int step_count;
    void *items; // the ring: `slots` items of `item_size` bytes, owned by the caller
    size_t item_size;
    int slots;
    int threads;
    // An item waits while the bytes in flight would pass this, unless it is the oldest.
    size_t capacity;
    // The first item's arena, if each has one. The arenas then hold at most `capacity` beside the
    // oldest item's: a thread that needs more waits, so it must hold no lock that steps take. An
    // arena may be emptied once the caller is done with its item. Its budget pays for the threads,
    // which are fewer if they would take more than budget_share.
    Arena *arena;
} PipelineSpec;

// A thread's stack and the libraries' memory for it, such as a decompressor.
#define PIPELINE_THREAD_BYTES ((size_t)256 << 10)

// NULL on failure. What `spec` points to must outlive the pipeline.
Pipeline *pipeline_start(const PipelineSpec *spec, Error *error);

// Waits for the next item, which is the caller's until the next call. Of several failures, the one
// that comes first in the order of the items is reported, so the error does not depend on timing.
Next pipeline_take(Pipeline *pipeline, void **item, Error *error);

// Abandons the items that were not taken, joins the threads and frees the pipeline. Accepts NULL.
void pipeline_stop(Pipeline *pipeline);

// From 0 to threads - 1, for state that is kept per thread. 0 for NULL.
int worker_index(const Worker *worker);

typedef void (*Task)(void *argument, int index, Worker *worker);

// Runs tasks 0 to count - 1 and returns when all are done; workers with nothing else to do join
// in. A task may share work in turn. While it waits, the caller only helps with work that is nested
// more deeply. With a NULL worker the tasks run on the calling thread.
void worker_share(Worker *worker, int count, Task task, void *argument);
