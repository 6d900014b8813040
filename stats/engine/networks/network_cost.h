// What running a network has cost.
#pragma once

typedef struct {
    double multiply_adds;
    double seconds; // in its passes, which threads run side by side
} NetworkCost;
