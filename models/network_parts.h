// What loading a network hands to its forward pass.
#pragma once

#include "models/fitting.h"
#include "models/network.h"

struct Network {
    const Model *model;
    Backend *backend;
    Store store;
    Descriptor *descriptor;
    Fitting fitting;
};
