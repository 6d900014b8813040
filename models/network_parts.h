// What loading a network hands to its forward pass.
#pragma once

#include "models/fitting.h"
#include "models/network.h"
#include "models/pair_table.h"

struct Network {
    const Model *model;
    Backend *backend;
    Store store;
    Descriptor *descriptor;
    Fitting fitting;
    PairTable *pair_table; // may be NULL
};
