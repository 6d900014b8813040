// How work is cut for a GPU. This needs no card, so that a plan can be made where there is none.
#include "base/util.h"
#include "kernels/backend.h"

Backend gpu_backend_defaults(size_t memory) {
    return (Backend){.name = "cuda",
                     .description = "a GPU",
                     .memory = {.kind = "GPU", .option = "--gpu-memory", .limit = memory},
                     .block_atoms = 16384,
                     .slice_bytes = 256 * MIB,
                     .arena_bytes = 32 * MIB};
}

int gpu_share_memory(Backend *backend, int threads) {
    enum { MOST_LANES = 16, STREAM_MIB = 256 }; // more lanes would only take memory
    size_t memory = backend->memory.limit;
    int lanes = (int)CLAMP(memory / (STREAM_MIB * MIB), 1, (size_t)MIN(threads, MOST_LANES));
    backend->pass_bytes = memory / lanes / 4;
    backend->slice_bytes = MIN(backend->slice_bytes, MAX(memory / lanes / 16, 64 * KIB));
    backend->arena_bytes = MIN(backend->arena_bytes, MAX(memory / lanes / 64, 256 * KIB));
    return lanes;
}
