// The steps of choose_edges that all backends share: from an atom's nearest points to its row of
// the neighbour list.
#pragma once

#include "kernels/search.h"

// One negative entry of the list stands for `count` empty slots of a type.
PORTABLE int32_t empty_entry(int type, int count) {
    return -1 - (count * MAX_RULE_TYPES + type);
}

PORTABLE int empty_entry_type(int32_t entry) {
    return (-1 - entry) % MAX_RULE_TYPES;
}

PORTABLE int empty_entry_count(int32_t entry) {
    return (-1 - entry) / MAX_RULE_TYPES;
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

// Writes an atom's row of the list from its nearest points, and returns its length. The row needs
// one spare entry. If a type has more neighbours than slots, sets `*truncated`, and then returns -1
// unless the points are sorted.
PORTABLE int fill_nlist_row(const NeighborSearch *search, int atom, const int32_t *points,
                            int count, bool sorted, int32_t *__restrict nlist, int32_t *truncated) {
    const Cells *cells = &search->cells;
    const EdgeRule *rule = &search->rule;
    const uint8_t *exclusions =
        rule->exclusions ? rule->exclusions + (size_t)cells->atom_type[atom] * rule->type_count
                         : NULL;
    const int empty_type = rule->empty_has_own_type
                               ? rule->type_count - 1
                               : cells->grids[cells->atom_frame[atom]].first_atom_type;
    int length = 0;
    for (int group = 0; group < (rule->type_slots ? rule->type_count : 1); group++) {
        const int slots = rule->type_slots ? rule->type_slots[group] : rule->slots;
        int seen = 0, empty = slots;
        for (int i = 0; i < count; i++) { // without a branch, which would be mispredicted
            int type = cells->atom_type[cells->point_atom[points[i]]];
            int exclusion = exclusions ? exclusions[type] : (int)EXCLUDE_NOTHING;
            int in_group = !rule->type_slots | (type == group), fits = in_group & (seen < slots);
            seen += in_group;
            empty -= fits & (exclusion != EXCLUDE_AS_EMPTY_SLOT);
            nlist[length] = points[i];
            length += fits & ((exclusion == EXCLUDE_NOTHING) | (exclusion == EXCLUDE_RADIAL_ONLY));
        }
        *truncated |= seen > slots;
        if (seen > slots && !sorted)
            return -1;
        bool blocked = rule->type_slots && exclusions && exclusions[group] == EXCLUDE_WHOLE_TYPE;
        if (rule->with_empty && empty > 0 && !blocked)
            nlist[length++] = empty_entry(rule->type_slots ? group : empty_type, empty);
    }
    return length;
}
