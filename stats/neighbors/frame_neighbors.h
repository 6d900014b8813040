// Finds the neighbours of each atom of one frame, and adds them to a NeighborStat.
#pragma once

#include "stats/engine/engine.h"
#include "stats/neighbors/cutoff.h"
#include "stats/neighbors/neighbor_sums.h"

// Of FrameWorkspace.own, which holds a count for each type that is zero between uses.
#define FRAME_NEIGHBORS_OWN_BYTES (MAX_TYPES * sizeof(int))

typedef struct {
    const Engine *engine; // for its workspaces
    const Cutoff *cutoffs;
    int cutoff_count;
    double largest_cutoff;
    int type_count; // of the tables of excluded pairs
} NeighborCounter;

// `numbers` goes from the span's types to those of `stat`. Idle threads help with a large frame.
bool frame_neighbors_add(const NeighborCounter *counter, NeighborStat *stat, const Span *span,
                         int frame, const int32_t *numbers, Worker *worker, Error *error);
