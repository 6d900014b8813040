// The step of write_edges that all backends share: from an entry of the neighbour list to an edge.
#pragma once

#include "kernels/neighbors/environment_matrix.h"
#include "kernels/neighbors/nlist.h"

// Writes edge number `place` of a centre.
PORTABLE void write_edge(const NeighborSearch *search, int centre, int place) {
    const Cells *cells = &search->cells;
    const EdgeRule *rule = &search->rule;
    int atom = search->first_atom + centre;
    int edge = search->first[centre] + place;
    int32_t entry = search->nlist[(size_t)centre * search->nlist_stride + place];
    int centre_type = cells->atom_type[atom];
    const double *normalizer = rule->normalizers + (size_t)centre_type * NORMALIZER_COLUMNS;

    // Empty slots have a row of zeros before it is normalised, and the centre as their neighbour.
    double vector[3] = {0, 0, 0};
    double distance = 0, switch_value = 0;
    EnvironmentRow row = {0, 0, 0};
    int neighbor = atom, type = empty_entry_type(entry), count = empty_entry_count(entry);
    if (entry >= 0) {
        int centre_point = cells->atom_point[atom];
        vector[0] = cells->x[entry] - cells->x[centre_point];
        vector[1] = cells->y[entry] - cells->y[centre_point];
        vector[2] = cells->z[entry] - cells->z[centre_point];
        distance = sqrt(vector[0] * vector[0] + vector[1] * vector[1] + vector[2] * vector[2]);
        switch_value = rule->exponential_switch
                           ? exponential_switch(distance, rule->smooth_from, rule->cutoff)
                           : polynomial_switch(distance, rule->smooth_from, rule->cutoff);
        row = environment_row(distance, switch_value, rule->protection);
        neighbor = cells->point_atom[entry];
        type = cells->atom_type[neighbor];
        count = 1;
    }
    double radial = (row.radial - normalizer[0]) * normalizer[1];
    int pair = centre_type * rule->type_count + type;
    if (entry >= 0 && rule->exclusions && rule->exclusions[pair] == EXCLUDE_RADIAL_ONLY)
        radial = 0;
    double vector_scale = rule->unit_vectors ? 1 / (distance + UNIT_VECTOR_EPSILON) : 1;
    float *out = matrix_row(search->geometry, edge);
    for (int axis = 0; axis < 3; axis++) {
        out[EDGE_ANGULAR + axis] = (float)(row.angular * vector[axis] * normalizer[2 + axis]);
        out[EDGE_VECTOR + axis] = (float)(vector[axis] * vector_scale);
    }
    out[EDGE_MOMENT] = (float)(radial * count);
    out[EDGE_RADIAL] = (float)radial;
    double complement = 1 - rule->smooth_from * switch_value * row.inverse;
    out[EDGE_SWITCH] = (float)(rule->switch_from_radial
                                   ? fmin(fmax(1 - complement * complement * complement, 0.0), 1.0)
                                   : switch_value);
    out[EDGE_REAL] = entry >= 0 ? 1.0F : 0.0F;
    out[EDGE_COUNT] = (float)count;
    out[EDGE_DISTANCE] = (float)distance;
    search->centre[edge] = centre;
    search->neighbor[edge] = neighbor;
    search->neighbor_type[edge] = type;
    search->type_pair[edge] = pair;
}
