// Runs a network on batches of frames: cuts them into passes, shares those among the threads, and
// tries again, alone and then in halves, where memory runs out.
#pragma once

#include "base/frames.h"
#include "models/network.h"
#include "stats/engine/networks/network_cost.h"

typedef struct Predictor Predictor;

// On a GPU, the network is also loaded on the CPU, to check the first frames against. What is
// passed must outlive the predictor. NULL on failure.
Predictor *predictor_open(const Model *model, Backend *backend, int threads, Budget *budget,
                          Error *error);

// As Budget.make_room, with the predictor as the context: waits for the passes that are running,
// and frees the host memory that the threads keep for the next.
bool predictor_make_room(void *predictor, Budget *budget, size_t bytes, Error *error);

// Accepts NULL.
void predictor_close(Predictor *predictor);

// The arrays that it reads, ending in NULL.
const char *const *predictor_arrays(const Predictor *predictor);

// About how many atoms a batch should have.
int64_t predictor_batch_atoms(const Predictor *predictor);

// So far. Call this only while no batch is running.
NetworkCost predictor_cost(const Predictor *predictor);

typedef struct {
    size_t host, device;
} Footprint;

// After a run on a dry backend. `least` is the budget that one pass at a time needs, and `more` is
// what a real run on all threads would use beyond what the process has used.
void predictor_footprint(const Predictor *predictor, Footprint *least, Footprint *more);

typedef struct {
    const int32_t *numbering; // from the span's types to the model's
    double *energies;         // receives those of each frame's atoms; NULL to skip the span
    int *cut_atoms;           // and for each frame, as in Frame
} SpanPrediction;

// `spans` has one for each of the batch's. Any number of workers may call this at once.
bool predictor_run(Predictor *predictor, Batch *batch, const SpanPrediction *spans,
                   DataSize data_size, Worker *worker, Error *error);
