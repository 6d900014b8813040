// The networks of a run, which share one backend and one part of the budget.
//
// They take what memory they find, since a pass that runs out can be tried again. A batch cannot,
// so while they are open, any other charge to the budget may take that memory back.
#pragma once

#include "stats/engine/networks/predictor.h"

typedef struct {
    const Model *model;
    const char *name; // for messages
    // Ends the message if the model has a feature that is not implemented. May be NULL.
    const char *advice;
} NetworkSpec;

// Zero is closed, and has no networks.
typedef struct {
    Backend backend;
    Budget *whole_budget, budget;
    Predictor **predictors;
    int count;
    size_t loading_bytes; // the most host memory that loading them took
} NetworkSet;

// In a dry run they count neighbours and take memory, but compute nothing, and are under no cap. It
// lowers `*threads` to what a GPU's memory allows. The set must not move afterwards. Close it even
// if this fails.
bool network_set_open(NetworkSet *set, const NetworkSpec *specs, int count, const Backend *backend,
                      bool is_dry, int *threads, Budget *budget, Error *error);
void network_set_close(NetworkSet *set);

// About how many atoms a batch should have.
int64_t network_set_batch_atoms(const NetworkSet *set);

// Whether any needs to know the size of the data.
bool network_set_has_optional_tables(const NetworkSet *set);

// These add up what the functions of predictor.h give.
NetworkCost network_set_cost(const NetworkSet *set);
NetworkMemory network_set_memory(const NetworkSet *set);
