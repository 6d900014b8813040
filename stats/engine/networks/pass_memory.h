// What the passes of a dry run have taken of memory, and from that, what a real run would.
#pragma once

#include "models/network.h"

typedef struct {
    size_t host, device;
} Footprint;

typedef struct {
    Footprint least; // the budget that one pass at a time needs
    Footprint more;  // what all threads would use, beyond what the process has used
} NetworkMemory;

// Any number of threads may add to it.
typedef struct {
    Footprint held;  // the most that one worker held
    size_t scratch;  // the most device bytes of one worker's scratch
    size_t *largest; // the device bytes of the largest passes, descending, one for each worker
    int worker_count;
    int64_t atoms; // of all passes
    pthread_mutex_t lock;
} PassMemory;

bool pass_memory_open(PassMemory *memory, int worker_count, Error *error);
// Accepts one that is all zero.
void pass_memory_close(PassMemory *memory);

// Call this after a pass, before the worker's pools are recycled.
void pass_memory_add(PassMemory *memory, const WorkerState *state, int64_t atoms);

// `on_cpu` is the copy of the network that checks a GPU, or NULL.
NetworkMemory pass_memory_estimate(const PassMemory *memory, const Backend *backend,
                                   const Network *network, const Network *on_cpu);
