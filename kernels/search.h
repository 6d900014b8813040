// Neighbour search: its operands, and the steps that all backends share. Periodic images are made
// beforehand (cells.h), so the search itself knows only points in open space.
#pragma once

#include "kernels/matrix.h"

#include <stdbool.h>

#define MIN_DISTANCE 1e-3 // in Å; closer atoms are an error

// The bins of one frame. An axis with more bins than `stored` is folded onto itself, so that empty
// space costs nothing.
typedef struct {
    double origin[3], bins_per_length;
    int bins[3], stored[3];
    int first_bin;
    int first_atom_type; // of the frame's first atom, which DeePMD-kit puts in empty slots
} Grid;

typedef struct {
    // Points are atoms and their images, sorted by bin.
    const double *x, *y, *z;
    const int32_t *point_atom;
    const int32_t *bin_first;
    const Grid *grids;
    const int32_t *atom_point, *atom_frame, *atom_type;
    int max_candidates; // no atom has more points in the bins around it
} Cells;

typedef enum {
    EXCLUDE_NOTHING,
    EXCLUDE_AS_EMPTY, // the neighbour's slot counts as empty
    EXCLUDE_AS_ZERO,  // the slot is taken, but adds nothing
    EXCLUDE_AS_BLOCK, // all the slots of the neighbour's type add nothing, empty or not
    EXCLUDE_AS_BLANK, // the edge stays, and its EDGE_RADIAL is 0
} Exclusion;

// Which neighbours a network sees, and how it measures them.
typedef struct {
    double search_radius; // take the `limit` nearest within this distance,
    int max_neighbors;
    const int32_t *type_slots; // and of those, if this is given, the nearest so many of each type
    int slots;                 // the sum of type_slots, or else at least `limit`
    int type_count;
    const uint8_t *exclusions; // by pair of types; may be NULL
    bool sorted;               // nearest first; otherwise the order is open
    bool with_empty; // one more edge stands for the empty slots, of each type if they differ
    bool empty_has_own_type; // empty slots have the last type, which no atom has, and not
                             // first_atom_type

    double cutoff, smooth_from, protection;
    bool exponential_switch;
    bool switch_from_radial; // EDGE_SWITCH is the function of the radial term that TensorFlow takes
                             // for it
    bool unit_vectors;       // EDGE_VECTOR is divided by (distance + 1e-6)
    const double *normalizers; // for each centre type: the radial mean, then four inverse spreads
} EdgeRule;

enum { NORMALIZER_COLUMNS = 5 };

// Columns of an edge's geometry.
enum {
    EDGE_MOMENT,      // four columns: EDGE_RADIAL * EDGE_COUNT, then EDGE_ANGULAR
    EDGE_ANGULAR,     // three columns of the normalised environment matrix
    EDGE_RADIAL = 4,  // its first column
    EDGE_SWITCH,      // the cutoff function
    EDGE_REAL,        // 1, or 0 for empty slots
    EDGE_COUNT,       // the number of slots
    EDGE_DISTANCE,    // in Å
    EDGE_VECTOR,      // three columns, from the centre to the neighbour
    EDGE_COLUMNS = 12 // in all
};

typedef struct {
    int32_t edges;
    int32_t too_close; // an atom closer than MIN_DISTANCE, or -1
    int32_t truncated; // whether there were more neighbours than slots
} NeighborCount;

// `choose_edges` fills `found` and `picks`; `write_edges` then fills the rest.
typedef struct {
    Cells cells;
    EdgeRule rule;
    int first_atom, centres;
    int nlist_stride; // of each centre's picks
    int32_t *nlist;   // a point, or empty slots as made by empty_pick
    NeighborCount *counts;

    const int32_t *first; // edge of each centre
    Matrix geometry;
    int32_t *centre; // counted from first_atom
    int32_t *neighbor, *neighbor_type;
    int32_t *pair; // centre's type * type_count + neighbour's type
} NeighborSearch;

enum { MAX_SLOTS = 1 << 20 };
