// The one way in which commands go over data. A command says what to compute and how to add it up,
// in a Computation. The engine does the rest:
//   reading/    streams batches through the threads, takes a sample, and checks numbered types
//   networks/   loads the networks, cuts batches into passes, and checks the GPU
//   state/      numbers the types; saves parts and checkpoints, resumes and merges
//   workspace   gives each thread memory of its own
//   plan        turns a dry run into the figures of --plan
#pragma once

#include "stats/engine/networks/network_set.h"
#include "stats/engine/plan.h"
#include "stats/engine/reading/reading.h"

// How to run, as the command line says.
typedef struct {
    ReaderOptions data; // the engine chooses its arrays and the size of its batches
    Progress progress;
    // The rest may be zero.
    const Backend *backend; // for the networks
    int64_t sample_frames;  // of each system; 0 for all
    uint64_t seed;
    Journal *journal; // for a part, a checkpoint or a merge
    Plan *plan;       // makes this a dry run, which adds nothing up, and has no journal
} EngineSpec;

// What to compute. Any field may be zero.
typedef struct {
    const Names *model_types;    // are the only types that the data may have
    const char *const *arrays;   // to read besides those that the networks take, ending in NULL
    int64_t batch_atoms;         // if no network decides that
    const NetworkSpec *networks; // for engine_predict; they all have `model_types`
    int network_count;
    size_t workspace_bytes; // of FrameWorkspace.own; 0 if the work takes no workspaces

    // Called when the frames are about to come, and not in a dry run.
    void (*begin)(void *context);
    // The work on each batch, and how it is added up. A dry run does only the work.
    Reduction reduction;
    // For a plan: the memory that adding up takes, for so many types.
    size_t (*sums_bytes)(int types);
} Computation;

// The state of a run. A command keeps it in its Reduction's context, to call engine_predict.
typedef struct {
    // These two are results.
    Numbering numbering;
    NetworkCost network_cost;

    NetworkSet networks;
    Workspaces workspaces;
    DataSize prescanned;
} Engine;

// Reads the data once, or replays that reading from parts. The sums do not depend on the threads or
// the memory. The numbering lives in the arena, which other threads use until this returns.
bool engine_run(Engine *engine, const EngineSpec *spec, const Computation *computation,
                Arena *arena, Error *error);

// The rest is for the computation's work.

// Runs one of the networks on the spans that are `wanted`, or on all if that is NULL. Returns a
// prediction for each span of the batch, in its arena; NULL on failure.
SpanPrediction *engine_predict(const Engine *engine, int network, BatchItem *item,
                               bool (*wanted)(const Span *span), Worker *worker, Error *error);

static inline FrameWorkspace *engine_workspace(const Engine *engine, Worker *worker) {
    return &engine->workspaces.items[worker_index(worker)];
}
