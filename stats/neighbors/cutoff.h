// What to measure within one cutoff.
#pragma once

#include <stdbool.h>

enum { MAX_CUTOFFS = 48 };

typedef struct {
    double cutoff;
    // The rest is for the sums of the environment matrix, which are taken only if `with_sums`.
    bool with_sums;
    double smooth_from, protection;
    int slots;             // 0 for as many as there are neighbours
    const int *type_slots; // may be NULL
    const bool *excluded;  // by pair of types; may be NULL
} Cutoff;
