// A backend that finds neighbours and takes memory as another would, but computes nothing.
#include "base/util.h"
#include "kernels/stream.h"

#include <string.h>
#include <sys/mman.h>

enum { HEADER_BYTES = 64 }; // holds a block's size, and keeps it aligned to a cache line

// Pages that are never touched cost nothing, so a plan may be larger than the machine.
static void *reserve(size_t bytes) {
    bytes += HEADER_BYTES;
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? NULL : (char *)memcpy(start, &bytes, sizeof bytes) + HEADER_BYTES;
}

static void release(void *block) {
    char *start = (char *)block - HEADER_BYTES;
    munmap(start, *(size_t *)start);
}

// Stands for the scratch that the real operation takes and gives back.
static void take_briefly(Stream *stream, size_t count, size_t size) {
    PoolMark mark = stream_mark(stream);
    stream_device(stream, NULL, count, size);
    stream_rewind(stream, mark);
}

static void choose_edges(Stream *stream, const NeighborSearch *search) {
    if (!stream->backend->on_host)
        take_briefly(stream, (size_t)search->centres * search->rule.max_neighbors,
                     sizeof(double) + sizeof(int32_t));
    cpu_backend(cpu_best_level()).run.choose_edges(stream, search);
}

static void dense(Stream *stream, const Dense *op) {
    if (!stream->backend->on_host && op->weights.inputs > 0)
        take_briefly(stream, (size_t)dense_rows(op) * op->out.matrix.columns, sizeof(float));
}

static void segment_sum(Stream *stream, const SegmentSum *op) {
    if (op->dense && (stream->backend->on_host || op->dense->weights.inputs > 0))
        take_briefly(stream, (size_t)op->weights.rows * op->values.matrix.columns, sizeof(float));
}

#define IDLE(name, Operation)                                                                      \
    static void name(Stream *stream, const Operation *op) {                                        \
        (void)stream, (void)op;                                                                    \
    }
IDLE(write_edges, NeighborSearch)
IDLE(pairs, Pairs)
IDLE(lookup, Lookup)
IDLE(gram, Gram)
IDLE(normalize, Normalize)
IDLE(attention, Attention)

Backend dry_run_backend(const Backend *like) {
    Backend backend = *like;
    Operations cpu = cpu_backend(cpu_best_level()).run;
    backend.run = (Operations){.enter = cpu.enter,
                               .leave = cpu.leave,
                               .wait = cpu.wait,
                               .copy_in = cpu.copy_in,
                               .copy_out = cpu.copy_out,
                               .choose_edges = choose_edges,
                               .write_edges = write_edges,
                               .pairs = pairs,
                               .dense = dense,
                               .lookup = lookup,
                               .segment_sum = segment_sum,
                               .gram = gram,
                               .normalize = normalize,
                               .attention = attention};
    backend.dry_run = true;
    backend.memory = (Budget){.kind = like->on_host ? "host" : "GPU",
                              .option = "",
                              .limit = SIZE_MAX / 2,
                              .allocate = reserve,
                              .release = release};
    return backend;
}
