#pragma once

#include "kernels/neighbors/environment_matrix.h"
#include "kernels/neighbors/nlist.h"

// Writes edge number `place` of a centre.
PORTABLE void write_edge(const NeighborSearch *search, int centre, int place) {
    const Cells *cells = &search->cells;
    const EdgeRule *rule = &search->rule;
    int atom = search->first_atom + centre;
    int edge = search->first[centre] + place;
    int32_t pick = search->nlist[(size_t)centre * search->nlist_stride + place];
    int own_type = cells->atom_type[atom];
    const double *normalizer = rule->normalizers + (size_t)own_type * NORMALIZER_COLUMNS;

    double vector[3] = {0, 0, 0};
    double distance = 0, smooth = 0;
    EnvironmentRow row = {0, 0, 0};
    int neighbor = atom, type = (-1 - pick) % PICK_TYPES, count = (-1 - pick) / PICK_TYPES;
    if (pick >= 0) {
        int home = cells->atom_point[atom];
        vector[0] = cells->x[pick] - cells->x[home];
        vector[1] = cells->y[pick] - cells->y[home];
        vector[2] = cells->z[pick] - cells->z[home];
        distance = sqrt(vector[0] * vector[0] + vector[1] * vector[1] + vector[2] * vector[2]);
        smooth = rule->exponential_switch
                     ? exponential_switch(distance, rule->smooth_from, rule->cutoff)
                     : polynomial_switch(distance, rule->smooth_from, rule->cutoff);
        row = environment_row(distance, smooth, rule->protection);
        neighbor = cells->point_atom[pick];
        type = cells->atom_type[neighbor];
        count = 1;
    }
    double radial = (row.radial - normalizer[0]) * normalizer[1];
    int pair = own_type * rule->type_count + type;
    if (pick >= 0 && rule->exclusions && rule->exclusions[pair] == EXCLUDE_AS_BLANK)
        radial = 0;
    double vector_scale = rule->unit_vectors ? 1 / (distance + 1e-6) : 1;
    float *out = matrix_row(search->geometry, edge);
    for (int axis = 0; axis < 3; axis++) {
        out[EDGE_ANGULAR + axis] = (float)(row.angular * vector[axis] * normalizer[2 + axis]);
        out[EDGE_VECTOR + axis] = (float)(vector[axis] * vector_scale);
    }
    out[EDGE_MOMENT] = (float)(radial * count);
    out[EDGE_RADIAL] = (float)radial;
    double lack = 1 - rule->smooth_from * smooth * row.inverse;
    out[EDGE_SWITCH] =
        (float)(rule->switch_from_radial ? fmin(fmax(1 - lack * lack * lack, 0.0), 1.0) : smooth);
    out[EDGE_REAL] = pick >= 0 ? 1.0F : 0.0F;
    out[EDGE_COUNT] = (float)count;
    out[EDGE_DISTANCE] = (float)distance;
    search->centre[edge] = centre;
    search->neighbor[edge] = neighbor;
    search->neighbor_type[edge] = type;
    search->pair[edge] = pair;
}
