#pragma once

#include "kernels/search.h"

enum { PICK_TYPES = 1024 };

PORTABLE int32_t empty_pick(int type, int count) {
    return -1 - (count * PICK_TYPES + type);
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
PORTABLE int pick_edges(const NeighborSearch *search, int atom, const int32_t *points, int count,
                        bool sorted, int32_t *__restrict nlist, int32_t *truncated) {
    const Cells *cells = &search->cells;
    const EdgeRule *rule = &search->rule;
    const uint8_t *exclusions =
        rule->exclusions ? rule->exclusions + (size_t)cells->atom_type[atom] * rule->type_count
                         : NULL;
    const int empty_type = rule->empty_has_own_type
                               ? rule->type_count - 1
                               : cells->grids[cells->atom_frame[atom]].first_atom_type;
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
            nlist[picked] = points[i];
            picked += fits & ((exclusion == EXCLUDE_NOTHING) | (exclusion == EXCLUDE_AS_BLANK));
        }
        *truncated |= seen > slots;
        if (seen > slots && !sorted)
            return -1;
        bool blocked = rule->type_slots && exclusions && exclusions[group] == EXCLUDE_AS_BLOCK;
        if (rule->with_empty && empty > 0 && !blocked)
            nlist[picked++] = empty_pick(rule->type_slots ? group : empty_type, empty);
    }
    return picked;
}
