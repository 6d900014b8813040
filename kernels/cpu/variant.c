// The CPU backend's table, for the instruction set that this file is compiled for.
#include "kernels/backends/cpu_variants.h"
#include "kernels/cpu/kernels.h"

static void enter(Stream *stream) {
    (void)stream;
#if defined(__SSE2__)
    // Subnormal numbers, which the switch function makes, are a hundred times slower.
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    _MM_SET_DENORMALS_ZERO_MODE(_MM_DENORMALS_ZERO_ON);
#endif
}

static void nothing(Stream *stream) {
    (void)stream;
}

static void copy(Stream *stream, void *to, const void *from, size_t bytes) {
    (void)stream;
    memcpy(to, from, bytes);
}

Backend VARIANT(cpu_variant)(void) {
    return (Backend){.name = "cpu",
                     .run = {.enter = enter,
                             .leave = nothing,
                             .wait = nothing,
                             .copy_in = copy,
                             .copy_out = copy,
                             .choose_edges = cpu_choose_edges,
                             .write_edges = cpu_write_edges,
                             .pairs = cpu_pairs,
                             .dense = cpu_dense,
                             .lookup = cpu_lookup,
                             .segment_sum = cpu_segment_sum,
                             .gram = cpu_gram,
                             .normalize = cpu_normalize,
                             .attention = cpu_attention},
                     .on_host = true,
                     .panel = PANEL,
                     .block_atoms = 96, // whole tiles, and enough rows to reuse large weights
                     .slice_bytes = 512 * KIB, // stays in the second-level cache
                     .arena_bytes = 256 * KIB};
}
