// The neighbour statistics of some frames. Those of any shares of the frames add up to those of
// all.
#pragma once

#include "stats/engine/state/replay.h"

enum { CLOSEST_PAIRS = 5, PAIR_NAME_BYTES = 16384 };

typedef struct {
    double radial, radial_squares, angular, angular_squares;
} EnvironmentSums;

static inline void environment_sums_add(EnvironmentSums *whole, EnvironmentSums part) {
    whole->radial += part.radial;
    whole->radial_squares += part.radial_squares;
    whole->angular += part.angular;
    whole->angular_squares += part.angular_squares;
}

typedef struct {
    int most, *most_of_type;
    int64_t neighbors;
    EnvironmentSums *sums; // by the centre's type
} CutoffResult;

typedef struct {
    double distance;
    int64_t system, frame;
    int atoms[2];
    const char *name; // of the system
} ClosePair;

typedef struct {
    int type_count, cutoff_count; // that it has room for
    int64_t frames, atoms, *type_atoms;
    ClosePair closest[CLOSEST_PAIRS]; // within the largest cutoff
    int closest_count;
    char (*names)[PAIR_NAME_BYTES]; // one for each pair; NULL if the pairs borrow their names
    CutoffResult cutoffs[];
} NeighborStat;

// An empty one, in the arena; NULL on failure.
NeighborStat *neighbor_stat_new(int type_count, int cutoff_count, Arena *arena, Error *error);

// From here on it copies its pairs' names. One too long for that ends in "...".
bool neighbor_stat_keep_names(NeighborStat *stat, Arena *arena, Error *error);

void neighbor_stat_rank_pair(NeighborStat *stat, const ClosePair *pair);

// `whole` must have room for the part's types.
void neighbor_stat_add(NeighborStat *whole, const NeighborStat *part);

// Writes it as one list, and adds such a list to a NeighborStat with room for all types, which
// keeps its names.
void neighbor_stat_save(const NeighborStat *stat, RecordWriter *out);
void neighbor_stat_restore(NeighborStat *stat, Cursor *from, const SavedTypes *types);
