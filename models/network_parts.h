// What loading a network hands to its forward pass.
#pragma once

#include "models/heads/fitting.h"
#include "models/heads/pair_table.h"
#include "models/network.h"

struct Network {
    const Model *model;
    Backend *backend;
    MemoryPool pool;
    Descriptor *descriptor;
    Fitting fitting;
    PairTable *pair_table; // may be NULL
    bool has_optional_tables;
};
