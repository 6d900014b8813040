// Neighbour search: its operands, and the steps that all backends share. Periodic images are made
// beforehand (cells.h), so the search itself knows only points in open space.
#pragma once

#include "kernels/matrix.h"

#include <math.h>
#include <stdbool.h>

#define MIN_DISTANCE 1e-3 // in Å; closer atoms are an error

// The bins of one frame. An axis with more bins than `stored` is folded onto itself, so that empty
// space costs nothing.
typedef struct {
    double origin[3], bins_per_length;
    int bins[3], stored[3];
    int first_bin;
    int lead_type; // of the frame's first atom, which DeePMD-kit puts in empty slots
} Grid;

typedef struct {
    // Points are atoms and their images, sorted by bin.
    const double *x, *y, *z;
    const int32_t *point_atom;
    const int32_t *bin_first;
    const Grid *grids;
    const int32_t *atom_point, *atom_frame, *atom_type;
    int most_candidates; // no atom has more points in the bins around it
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
    double reach; // take the `limit` nearest within this distance,
    int limit;
    const int32_t *type_slots; // and of those, if this is given, the nearest so many of each type
    int slots;                 // the sum of type_slots, or else at least `limit`
    int type_count;
    const uint8_t *exclusions; // by pair of types; may be NULL
    bool sorted;               // nearest first; otherwise the order is open
    bool with_empty;     // one more edge stands for the empty slots, of each type if they differ
    bool typeless_empty; // empty slots have the last type, which no atom has, and not lead_type

    double cutoff, smooth_from, protection;
    bool exponential_switch;
    bool rebuilt_switch; // EDGE_SWITCH is the function of the radial term that TensorFlow takes for
                         // it
    bool unit_vectors;   // EDGE_VECTOR is divided by (distance + 1e-6)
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
    int32_t touching; // an atom closer than MIN_DISTANCE, or -1
    int32_t cut;      // whether there were more neighbours than slots
} Found;

// `choose_edges` fills `found` and `picks`; `write_edges` then fills the rest.
typedef struct {
    Cells cells;
    EdgeRule rule;
    int first_atom, centres;
    int capacity;   // of each centre's picks
    int32_t *picks; // a point, or empty slots as made by empty_pick
    Found *found;

    const int32_t *first; // edge of each centre
    Matrix geometry;
    int32_t *centre; // counted from first_atom
    int32_t *neighbor, *neighbor_type;
    int32_t *pair; // centre's type * type_count + neighbour's type
} Search;

enum { MAX_RUNS = 27, MAX_SLOTS = 1 << 20, PICK_TYPES = 1024 };

PORTABLE int32_t empty_pick(int type, int count) {
    return -1 - (count * PICK_TYPES + type);
}

PORTABLE int grid_place(const Grid *grid, int axis, double coordinate) {
    double place = (coordinate - grid->origin[axis]) * grid->bins_per_length;
    return place < grid->bins[axis] - 1 ? (int)place : grid->bins[axis] - 1;
}

PORTABLE int grid_fold(const Grid *grid, int axis, int place) {
    return place < grid->stored[axis] ? place : place % grid->stored[axis];
}

PORTABLE int grid_bin(const Grid *grid, int x, int y, int z) {
    return grid->first_bin +
           (grid_fold(grid, 0, x) * grid->stored[1] + grid_fold(grid, 1, y)) * grid->stored[2] +
           grid_fold(grid, 2, z);
}

// Lists the runs of points, as start and end, that hold all the neighbours of an atom.
PORTABLE int list_runs(const Cells *cells, int atom, int32_t runs[MAX_RUNS][2]) {
    const Grid *grid = &cells->grids[cells->atom_frame[atom]];
    int point = cells->atom_point[atom];
    const double position[3] = {cells->x[point], cells->y[point], cells->z[point]};
    int low[3], high[3];
    for (int axis = 0; axis < 3; axis++) {
        int place = grid_place(grid, axis, position[axis]);
        low[axis] = place - (place > 0);
        high[axis] = place + (place < grid->bins[axis] - 1);
    }
    int count = 0;
    for (int x = low[0]; x <= high[0]; x++)
        for (int y = low[1]; y <= high[1]; y++)
            for (int z = low[2]; z <= high[2]; z++) {
                const int32_t *bin = &cells->bin_first[grid_bin(grid, x, y, z)];
                if (count == 0 || runs[count - 1][1] != bin[0])
                    runs[count++][0] = bin[0];
                runs[count - 1][1] = bin[1];
            }
    return count;
}

// Adds a point to a sorted list of the `limit` nearest, and returns the list's new length.
PORTABLE int insert_nearest(double *squares, int32_t *points, int count, int limit, double square,
                            int32_t point) {
    if (count == limit && (count == 0 || square >= squares[count - 1]))
        return count;
    count += count < limit;
    int at = count - 1;
    for (; at > 0 && squares[at - 1] > square; at--) {
        squares[at] = squares[at - 1];
        points[at] = points[at - 1];
    }
    squares[at] = square;
    points[at] = point;
    return count;
}

// Turns an atom's nearest points into picks, and returns how many. Sets `*cut` if a type has more
// neighbours than slots, and then returns -1 unless the points are sorted.
PORTABLE int pick_edges(const Search *search, int atom, const int32_t *points, int count,
                        bool sorted, int32_t *__restrict picks, int32_t *cut) {
    const Cells *cells = &search->cells;
    const EdgeRule *rule = &search->rule;
    const uint8_t *exclusions =
        rule->exclusions ? rule->exclusions + (size_t)cells->atom_type[atom] * rule->type_count
                         : NULL;
    const int empty_type = rule->typeless_empty ? rule->type_count - 1
                                                : cells->grids[cells->atom_frame[atom]].lead_type;
    int picked = 0;
    for (int group = 0; group < (rule->type_slots ? rule->type_count : 1); group++) {
        const int slots = rule->type_slots ? rule->type_slots[group] : rule->slots;
        int seen = 0, empty = slots;
        for (int i = 0; i < count; i++) { // without a branch, which would be a coin toss
            int type = cells->atom_type[cells->point_atom[points[i]]];
            int exclusion = exclusions ? exclusions[type] : (int)EXCLUDE_NOTHING;
            int own = !rule->type_slots | (type == group), fits = own & (seen < slots);
            seen += own;
            empty -= fits & (exclusion != EXCLUDE_AS_EMPTY);
            picks[picked] = points[i];
            picked += fits & ((exclusion == EXCLUDE_NOTHING) | (exclusion == EXCLUDE_AS_BLANK));
        }
        *cut |= seen > slots;
        if (seen > slots && !sorted)
            return -1;
        bool blocked = rule->type_slots && exclusions && exclusions[group] == EXCLUDE_AS_BLOCK;
        if (rule->with_empty && empty > 0 && !blocked)
            picks[picked++] = empty_pick(rule->type_slots ? group : empty_type, empty);
    }
    return picked;
}

PORTABLE double switch_value(const EdgeRule *rule, double distance) {
    double inside = distance < rule->cutoff ? distance : rule->cutoff;
    if (rule->exponential_switch)
        return exp(-exp(20 / rule->smooth_from * (inside - rule->smooth_from)));
    double u = (inside - rule->smooth_from) / (rule->cutoff - rule->smooth_from);
    u = u > 0 ? u : 0;
    return u * u * u * (u * (-6 * u + 15) - 10) + 1;
}

// Writes edge number `place` of a centre.
PORTABLE void write_edge(const Search *search, int centre, int place) {
    const Cells *cells = &search->cells;
    const EdgeRule *rule = &search->rule;
    int atom = search->first_atom + centre;
    int edge = search->first[centre] + place;
    int32_t pick = search->picks[(size_t)centre * search->capacity + place];
    int own_type = cells->atom_type[atom];
    const double *normalizer = rule->normalizers + (size_t)own_type * NORMALIZER_COLUMNS;

    double vector[3] = {0, 0, 0};
    double distance = 0, smooth = 0, inverse = 0;
    int neighbor = atom, type = (-1 - pick) % PICK_TYPES, count = (-1 - pick) / PICK_TYPES;
    if (pick >= 0) {
        int home = cells->atom_point[atom];
        vector[0] = cells->x[pick] - cells->x[home];
        vector[1] = cells->y[pick] - cells->y[home];
        vector[2] = cells->z[pick] - cells->z[home];
        distance = sqrt(vector[0] * vector[0] + vector[1] * vector[1] + vector[2] * vector[2]);
        smooth = switch_value(rule, distance);
        inverse = 1 / (distance + rule->protection);
        neighbor = cells->point_atom[pick];
        type = cells->atom_type[neighbor];
        count = 1;
    }
    double radial = (smooth * inverse - normalizer[0]) * normalizer[1];
    int pair = own_type * rule->type_count + type;
    if (pick >= 0 && rule->exclusions && rule->exclusions[pair] == EXCLUDE_AS_BLANK)
        radial = 0;
    double vector_scale = rule->unit_vectors ? 1 / (distance + 1e-6) : 1;
    float *out = matrix_row(search->geometry, edge);
    for (int axis = 0; axis < 3; axis++) {
        out[EDGE_ANGULAR + axis] =
            (float)(smooth * inverse * inverse * vector[axis] * normalizer[2 + axis]);
        out[EDGE_VECTOR + axis] = (float)(vector[axis] * vector_scale);
    }
    out[EDGE_MOMENT] = (float)(radial * count);
    out[EDGE_RADIAL] = (float)radial;
    double lack = 1 - rule->smooth_from * smooth * inverse;
    out[EDGE_SWITCH] =
        (float)(rule->rebuilt_switch ? fmin(fmax(1 - lack * lack * lack, 0.0), 1.0) : smooth);
    out[EDGE_REAL] = pick >= 0 ? 1.0F : 0.0F;
    out[EDGE_COUNT] = (float)count;
    out[EDGE_DISTANCE] = (float)distance;
    search->centre[edge] = centre;
    search->neighbor[edge] = neighbor;
    search->neighbor_type[edge] = type;
    search->pair[edge] = pair;
}
