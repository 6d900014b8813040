// A place to compute, as one table of functions. Networks reach it through a stream (stream.h).
// backends/ makes the tables; the operations themselves are in cpu/ and cuda/.
#pragma once

#include "base/arena.h"
#include "kernels/operations.h"

typedef struct Backend Backend;

// Operations may run later, but in order. They report failure through the stream, and are never
// called on a stream that has failed, or with nothing to do.
typedef struct {
    void (*enter)(Stream *stream); // before a thread uses the stream
    void (*leave)(Stream *stream); // when the stream is closed; also after a failure
    void (*wait)(Stream *stream);  // until all earlier operations are done; also after a failure
    // On return from a copy, its host memory may be read or reused.
    void (*copy_in)(Stream *stream, void *to, const void *from, size_t bytes);
    void (*copy_out)(Stream *stream, void *to, const void *from, size_t bytes);

    void (*choose_edges)(Stream *stream, const NeighborSearch *search);
    void (*write_edges)(Stream *stream, const NeighborSearch *search);
    void (*pairs)(Stream *stream, const Pairs *pairs);
    void (*dense)(Stream *stream, const Dense *dense);
    void (*lookup)(Stream *stream, const Lookup *lookup);
    void (*segment_sum)(Stream *stream, const SegmentSum *sum);
    void (*gram)(Stream *stream, const Gram *gram);
    void (*normalize)(Stream *stream, const Normalize *normalize);
    void (*attention)(Stream *stream, const Attention *attention);
} Operations;

// Holds nothing that needs freeing.
struct Backend {
    const char *name;      // "cpu" or "cuda"
    char description[300]; // for people
    Operations run;
    int device;    // CUDA's number for the GPU
    bool on_host;  // then threads may share the blocks of a pass
    bool dry_run;  // see dry_run_backend
    Budget memory; // the device's; without `allocate`, the host's budget is used
    int panel;     // see Weights; 0 for a single panel

    // How work is best divided.
    int block_atoms;    // centres that go through a stage together
    size_t slice_bytes; // of edges' temporary values; see SliceIterator
    size_t pass_bytes;  // about what a pass may take; 0 where that is not what limits it
    size_t arena_bytes; // of each block that a pool takes from the backend's memory
};

typedef enum { CPU_GENERIC, CPU_AVX2, CPU_AVX512, CPU_LEVEL_COUNT } CpuLevel;

// The widest that this processor runs.
CpuLevel cpu_best_level(void);
Backend cpu_backend(CpuLevel level);

#define GPU_PINNED_BYTES ((size_t)4 << 20) // of host memory, for each stream

typedef enum { GPU_READY, GPU_ABSENT, GPU_FAILED } GpuStatus;

// Opens CUDA device number `device`. The error says why unless the result is GPU_READY.
GpuStatus gpu_open(int device, Backend *backend, Error *error);

// All of a GPU backend but its operations, with `memory` bytes to use. It needs no GPU.
Backend gpu_backend_defaults(size_t memory);

// Sizes the work so that several streams fit in the GPU's memory, and returns their number.
int gpu_share_memory(Backend *backend, int threads);

// For planning memory: finds neighbours, and takes memory as `like` would, without a limit, but
// computes nothing.
Backend dry_run_backend(const Backend *like);
