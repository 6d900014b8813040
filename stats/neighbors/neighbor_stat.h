// Counts each atom's neighbours, and sums its environment matrix, for several cutoffs at once.
#pragma once

#include "stats/engine/engine.h"
#include "stats/neighbors/cutoff.h"
#include "stats/neighbors/neighbor_sums.h"

// Sums of the caller's own, which are taken in the same reading and saved with the neighbours.
typedef struct {
    const char *const *arrays; // that it needs besides the geometry, ending in NULL
    bool (*take)(void *context, BatchItem *item, Error *error);
    void *context;
    double *values; // what `take` adds to
    int count;
} ExtraSums;

typedef struct {
    const Cutoff *cutoffs;
    int cutoff_count;
    const Names *model_types; // may be NULL, unless a cutoff excludes pairs
    ExtraSums extra;          // may be zero
} NeighborStatSpec;

// The result lives in the arena, as does its numbering; NULL on failure. That of a plan is empty.
NeighborStat *neighbor_stat_run(const NeighborStatSpec *spec, const EngineSpec *engine_spec,
                                Numbering *numbering, Arena *arena, Error *error);

// DeePMD-kit's "auto": so many times the most neighbours, rounded up to a multiple of four.
int neighbor_stat_slots(int most, double ratio);

#define DEFAULT_SLOT_RATIO 1.1
