// The operands of the neighbour search. Periodic images are made beforehand (neighbors/cells.h), so
// the search itself knows only points in open space. An edge leads from a centre atom to one of its
// neighbours; a slot is a place in DeePMD-kit's neighbour list, which has `sel` of them for each
// atom.
#pragma once

#include "kernels/matrix.h"

#include <stdbool.h>

#define MIN_DISTANCE 1e-3 // in Å; closer atoms are an error

// The bins of one frame: cubes as wide as the search radius. An axis with more bins than `stored`
// wraps around, so that empty space costs nothing.
typedef struct {
    double origin[3], bins_per_length;
    int bins[3], stored[3];
    int first_bin;       // among the bins of all frames
    int first_atom_type; // DeePMD-kit gives empty slots the type of the frame's first atom
} Grid;

// The cell lists of some frames. Points are atoms and their periodic images, sorted by bin.
typedef struct {
    const double *x, *y, *z;   // of each point
    const int32_t *point_atom; // the atom that each point is, or is an image of
    const int32_t *bin_first;  // the first point of each bin, and then the number of points
    const Grid *grids;         // of each frame
    const int32_t *atom_point, *atom_frame, *atom_type;
    int max_candidates; // no atom has more points in the bins around it
} Cells;

// What becomes of a neighbour whose pair of types is excluded; DeePMD-kit's networks differ.
typedef enum {
    EXCLUDE_NOTHING,
    EXCLUDE_AS_EMPTY_SLOT, // the neighbour's slot counts as empty
    EXCLUDE_KEEPING_SLOT,  // the slot is taken, but adds nothing
    EXCLUDE_WHOLE_TYPE,    // all the slots of the neighbour's type add nothing, empty or not
    EXCLUDE_RADIAL_ONLY,   // the edge stays, and its EDGE_RADIAL is 0
} Exclusion;

// Their product fits in an entry of the neighbour list (neighbors/nlist.h). Empty slots may have a
// type of their own, so there must be room for more types than a model has.
enum { MAX_SLOTS = 1 << 20, MAX_RULE_TYPES = 2048 };

// For each centre type: the mean of the environment matrix's first column (davg), and then one over
// the standard deviation (dstd) of each of its four columns.
enum { NORMALIZER_COLUMNS = 5 };

#define UNIT_VECTOR_EPSILON 1e-6 // in Å; as in DeePMD-kit's DPA-3

// Which neighbours a network sees, and how it measures them. It sees the `max_neighbors` nearest
// within `search_radius`, and of those, with `type_slots`, only the nearest so many of each type.
typedef struct {
    double search_radius;
    int max_neighbors;
    const int32_t *type_slots; // `sel` for each type; may be NULL
    int slots;                 // the sum of type_slots, or else at least max_neighbors
    int type_count;
    const uint8_t *exclusions; // an Exclusion for each pair of types; may be NULL
    bool sorted;               // nearest first; otherwise in any order
    bool with_empty; // one more edge stands for the empty slots, of each type if they differ
    // Empty slots have the last type, which no atom has, in place of Grid.first_atom_type.
    bool empty_has_own_type;

    double cutoff, smooth_from, protection; // rcut, rcut_smth and env_protection
    bool exponential_switch;
    // EDGE_SWITCH is 1 - (1 - smooth_from * s(r))^3, clamped to [0, 1], as in TensorFlow's
    // se_atten.
    bool switch_from_radial;
    bool unit_vectors;         // EDGE_VECTOR is divided by distance + UNIT_VECTOR_EPSILON
    const double *normalizers; // see NORMALIZER_COLUMNS
} EdgeRule;

// Columns of an edge's geometry.
enum {
    EDGE_MOMENT,      // four columns: EDGE_RADIAL * EDGE_COUNT, then EDGE_ANGULAR
    EDGE_ANGULAR,     // three columns of the normalised environment matrix
    EDGE_RADIAL = 4,  // its first column
    EDGE_SWITCH,      // the switch function
    EDGE_REAL,        // 1, or 0 for empty slots
    EDGE_COUNT,       // the number of slots that the edge stands for
    EDGE_DISTANCE,    // in Å
    EDGE_VECTOR,      // three columns, from the centre to the neighbour
    EDGE_COLUMNS = 12 // in all
};

// What choose_edges finds for one centre.
typedef struct {
    int32_t edges;
    int32_t too_close; // an atom closer than MIN_DISTANCE, or -1
    int32_t truncated; // whether there were more neighbours than slots
} NeighborCount;

// A search for the centres from `first_atom` on. choose_edges fills `nlist` and `counts`. The
// caller then knows the number of edges, and supplies `first` and the arrays that write_edges
// fills.
typedef struct {
    Cells cells;
    EdgeRule rule;
    int first_atom, centres;
    int nlist_stride;
    int32_t *nlist; // a row for each centre; an entry is a point, or negative for empty slots
    NeighborCount *counts;

    const int32_t *first; // the first edge of each centre
    // For each edge:
    Matrix geometry;
    int32_t *centre; // counted from first_atom
    int32_t *neighbor, *neighbor_type;
    int32_t *type_pair; // centre's type * type_count + neighbour's type
} NeighborSearch;
