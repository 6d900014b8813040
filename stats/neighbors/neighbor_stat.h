// Counts each atom's neighbours, and sums its environment matrix, for several cutoffs in one pass.
#pragma once

#include "stats/engine/reading/reading.h"
#include "stats/neighbors/neighbor_sums.h"

enum { MAX_CUTOFFS = 48 };

// What to measure within one cutoff.
typedef struct {
    double cutoff;
    // The rest is for the sums, which are taken only if `with_sums`.
    bool with_sums;
    double smooth_from, protection;
    int slots;             // 0 for as many as there are neighbours
    const int *type_slots; // may be NULL
    const bool *excluded;  // by pair of types; may be NULL
} Cutoff;

typedef struct {
    EngineInput source; // its arrays must include "coord" and "box"
    const Cutoff *shells;
    int cutoff_count;
    // Sees each batch, in order. May be NULL.
    bool (*take)(void *context, BatchItem *item, Error *error);
    void *context;
    // What `take` adds to, for a journal to keep with the survey.
    double *sums;
    int sum_count;
} NeighborStatSpec;

// The result lives in the arena; NULL on failure.
NeighborStat *neighbor_stat_run(const NeighborStatSpec *spec, Arena *arena, Error *error);

// DeePMD-kit's "auto": so many times the most neighbours, rounded up to a multiple of four.
int neighbor_stat_slots(int most, double ratio);

#define DEFAULT_SLOT_RATIO 1.1
