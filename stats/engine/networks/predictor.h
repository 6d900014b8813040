// Runs a network on batches of frames: cuts them into passes, shares those among the threads, and
// tries again, alone and then in halves, where memory runs out.
#pragma once

#include "stats/engine/networks/loaded_network.h"
#include "stats/engine/networks/network_cost.h"

typedef struct Predictor Predictor;

// What is passed must outlive the predictor. NULL on failure.
Predictor *predictor_open(const Model *model, Backend *backend, int threads, Budget *budget,
                          Error *error);

// Accepts NULL.
void predictor_close(Predictor *predictor);

const Network *predictor_network(const Predictor *predictor);

// `predictions` has one for each of the batch's spans. Any number of workers may call this at once.
bool predictor_run(Predictor *predictor, Batch *batch, const SpanPrediction *predictions,
                   DataSize data_size, Worker *worker, Error *error);

// Waits for the passes that are running, frees the host memory that the threads keep for the next,
// and calls budget_try.
bool predictor_make_room(Predictor *predictor, Budget *budget, size_t bytes, Error *error);

// So far. Call this only while no batch is running.
NetworkCost predictor_cost(const Predictor *predictor);

// After a dry run.
NetworkMemory predictor_memory(const Predictor *predictor);
