// How work is divided for a GPU. This needs no card, so that a plan can be made where there is
// none.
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
    enum { MAX_STREAMS = 16, MIN_STREAM_MIB = 256 }; // more streams would only take memory
    size_t memory = backend->memory.limit;
    int streams = (int)CLAMP(memory / (MIN_STREAM_MIB * MIB), 1, (size_t)MIN(threads, MAX_STREAMS));
    // A pass aims at a quarter of its stream's share, since its size is only estimated and the
    // weights need memory too. Slices and the pools' blocks are in turn small beside a pass.
    size_t share = memory / streams;
    backend->pass_bytes = share / 4;
    backend->slice_bytes = MIN(backend->slice_bytes, MAX(share / 16, 64 * KIB));
    backend->arena_bytes = MIN(backend->arena_bytes, MAX(share / 64, 256 * KIB));
    return streams;
}
