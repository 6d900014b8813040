// A place to compute, as one table of functions. Networks reach it through a lane (lane.h).
#pragma once

#include "base/arena.h"
#include "kernels/operations.h"
#include "kernels/search.h"

typedef struct Lane Lane;
typedef struct Backend Backend;

// Operations may run later, but in order. They report failure through the lane, and are never
// called on a lane that has failed, or with nothing to do.
typedef struct {
    void (*enter)(Lane *lane); // before a thread uses the lane
    void (*leave)(Lane *lane); // when the lane is closed; also after a failure
    void (*wait)(Lane *lane);  // until all earlier operations are done; also after a failure
    // The host's side of a copy is done with on return.
    void (*copy_in)(Lane *lane, void *to, const void *from, size_t bytes);
    void (*copy_out)(Lane *lane, void *to, const void *from, size_t bytes);

    void (*choose_edges)(Lane *lane, const Search *search);
    void (*write_edges)(Lane *lane, const Search *search);
    void (*pairs)(Lane *lane, const Pairs *pairs);
    void (*dense)(Lane *lane, const Dense *dense);
    void (*lookup)(Lane *lane, const Lookup *lookup);
    void (*segment_sum)(Lane *lane, const SegmentSum *sum);
    void (*gram)(Lane *lane, const Gram *gram);
    void (*normalize)(Lane *lane, const Normalize *normalize);
    void (*attention)(Lane *lane, const Attention *attention);
} Operations;

// Holds nothing that needs freeing.
struct Backend {
    const char *name;      // "cpu" or "cuda"
    char description[300]; // for people
    Operations run;
    int device;
    bool on_host;  // then threads may share the blocks of a pass
    bool dry;      // see dry_backend
    Budget memory; // unused if it has no `allocate`
    int panel;     // see Weights; 0 for a single panel

    // How work is best cut up.
    int block_atoms;    // centres that go through a stage together
    size_t slice_bytes; // of edges' temporary values
    size_t pass_bytes;  // about what a pass may take; 0 where that is not what limits it
    size_t arena_bytes;
};

typedef enum { CPU_GENERIC, CPU_AVX2, CPU_AVX512, CPU_LEVEL_COUNT } CpuLevel;

// The widest that this processor runs.
CpuLevel cpu_best_level(void);
Backend cpu_backend(CpuLevel level);

#define GPU_PINNED_BYTES ((size_t)4 << 20) // of host memory, for each lane

typedef enum { GPU_READY, GPU_ABSENT, GPU_FAILED } GpuStatus;

// Opens CUDA device number `device`. The error says why unless the result is GPU_READY.
GpuStatus gpu_open(int device, Backend *backend, Error *error);

// All of a GPU backend but its operations.
Backend gpu_shape(size_t memory);

// Sizes the work so that several lanes fit in the GPU's memory, and returns their number.
int gpu_share_memory(Backend *backend, int threads);

// Finds neighbours, and takes memory as `like` would, without a limit. Its results mean nothing.
Backend dry_backend(const Backend *like);
