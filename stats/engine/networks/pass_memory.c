#include "stats/engine/networks/pass_memory.h"

#include "base/util.h"

#include <stdlib.h>

#define GPU_CHECK_BYTES (64 * MIB) // about what the check's frames take on the CPU

bool pass_memory_open(PassMemory *memory, int worker_count, Error *error) {
    *memory = (PassMemory){.largest = calloc(worker_count, sizeof(size_t)),
                           .worker_count = worker_count,
                           .lock = PTHREAD_MUTEX_INITIALIZER};
    return memory->largest || FAIL_NO_MEMORY(error);
}

void pass_memory_close(PassMemory *memory) {
    free(memory->largest);
}

static Footprint held_by(const MemoryPool *pool) {
    return (Footprint){arena_held(&pool->host), arena_held(&pool->device)};
}

static Footprint sum_of(Footprint a, Footprint b) {
    return (Footprint){a.host + b.host, a.device + b.device};
}

void pass_memory_add(PassMemory *memory, const WorkerState *state, int64_t atoms) {
    const Footprint held = sum_of(held_by(&state->pass_pool), held_by(&state->stream.scratch));
    size_t pass = state->pass_pool.device.peak;
    pthread_mutex_lock(&memory->lock);
    memory->atoms += atoms;
    memory->held.host = MAX(memory->held.host, held.host);
    memory->held.device = MAX(memory->held.device, held.device);
    memory->scratch = MAX(memory->scratch, state->stream.scratch.device.peak);
    for (size_t *rank = memory->largest; rank < memory->largest + memory->worker_count; rank++) {
        const size_t smaller = MIN(*rank, pass);
        *rank = MAX(*rank, pass);
        pass = smaller;
    }
    pthread_mutex_unlock(&memory->lock);
}

// On a GPU, what an arena holds counts, and not what it touches. Its blocks have room to spare.
static size_t gpu_arena_bytes(const Backend *backend, size_t used) {
    return MAX(used + used / 4, backend->arena_bytes);
}

NetworkMemory pass_memory_estimate(const PassMemory *memory, const Backend *backend,
                                   const Network *network, const Network *on_cpu) {
    const Footprint weights = held_by(network_pool(network));
    Footprint least = sum_of(weights, memory->held), more = {0};
    if (backend->on_host) // tables fill their blocks in the order in which threads finish them
        least.device += weights.device / 8;
    else
        more.device = weights.device;
    if (on_cpu) {
        const Footprint copy = held_by(network_pool(on_cpu));
        more.host = GPU_CHECK_BYTES;
        least.host += copy.host + copy.device + GPU_CHECK_BYTES;
    }
    // The threads take the largest passes at once, and on the CPU the others help with their
    // blocks.
    for (int i = 0; i < memory->worker_count; i++) {
        const size_t pass = memory->largest[i];
        if (backend->on_host && i * (int64_t)backend->block_atoms < memory->atoms)
            more.host += pass + memory->scratch;
        if (!backend->on_host && pass) {
            more.host += GPU_PINNED_BYTES;
            more.device +=
                gpu_arena_bytes(backend, pass) + gpu_arena_bytes(backend, memory->scratch);
        }
    }
    if (backend->on_host)
        least = (Footprint){.host = least.host + least.device};
    more.device = MAX(more.device, least.device);
    return (NetworkMemory){least, more};
}
