// A network in one backend, with a stream for each thread, and one pass of it on a batch's frames.
#pragma once

#include "base/frames.h"
#include "stats/engine/networks/pass_memory.h"

// Where the predictions for one span go.
typedef struct {
    const int32_t *numbering; // from the span's types to the model's
    double *energies;         // receives those of each frame's atoms; NULL to skip the span
    int *cut_atoms;           // and one for each frame, as in NetworkFrame
} SpanPrediction;

typedef struct {
    int span, frame;
} FrameIndex;

// The frames of one pass.
typedef struct {
    const Batch *batch;
    const SpanPrediction *predictions; // one for each of the batch's spans
    DataSize data_size;
    const FrameIndex *frames;
    int count;
} PassFrames;

static inline PassFrames pass_frames_slice(PassFrames pass, int first, int count) {
    pass.frames += first;
    pass.count = count;
    return pass;
}

static inline const Span *pass_frames_span(const PassFrames *pass, int index) {
    return &pass->batch->spans[pass->frames[index].span];
}

// Those of the frame's atoms.
static inline double *pass_frames_energies(const PassFrames *pass, int index) {
    const FrameIndex at = pass->frames[index];
    return pass->predictions[at.span].energies +
           (size_t)at.frame * pass->batch->spans[at.span].atoms;
}

// Puts the frame's name before the message, and returns false.
static inline bool pass_frames_prefix_error(const PassFrames *pass, int index, Error *error) {
    return span_prefix_error(pass_frames_span(pass, index), pass->frames[index].frame, error);
}

// Zero is closed.
typedef struct {
    Network *network;
    WorkerState *workers;
    int worker_count;
    PassMemory *memory; // is told of each pass; may be NULL
} LoadedNetwork;

// What is passed must outlive it. Close it even if this fails.
bool loaded_network_open(LoadedNetwork *loaded, const Model *model, Backend *backend,
                         int worker_count, Budget *budget, Error *error);
void loaded_network_close(LoadedNetwork *loaded);

// Runs one pass, on the worker's stream or without a worker on the first. If the code is
// ERROR_OUT_OF_MEMORY, the pass may be tried again.
bool loaded_network_run(const LoadedNetwork *loaded, PassFrames pass, Worker *worker, Error *error);

// These free what the workers keep from pass to pass: all of it, or what is in host memory. No pass
// may be running.
void loaded_network_free_pools(const LoadedNetwork *loaded);
void loaded_network_free_host_pools(const LoadedNetwork *loaded);
