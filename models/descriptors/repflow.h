// One layer of DPA-3, which passes messages between atoms, edges and angles.
#pragma once

#include "kernels/neighbors/graph.h"
#include "models/layers/updates.h"

typedef struct {
    int node, edge, angle; // widths
    int axes, heads;
    bool with_angles, sequential;
    bool smooth_edges;                // an edge without angles gets no stand-in for their message
    bool projected;                   // what angles see is a projection, not the first columns
    int node_in_angle, edge_in_angle; // the widths that angles see
    double edge_count, angle_count;   // what sums over neighbours are normalised by
    Activation activation;
    UpdateStyle style;
} RepflowShape;

// Edges or angles as they start: a linear function of one number. The first layer multiplies that
// number, with weights that take the function in. Empty where this does not hold.
typedef struct {
    HostLayer edges, angles; // of EDGE_DISTANCE, and of a pair's dot product
} RepflowStart;

// A linear layer on an edge or an angle is split by where its inputs come from, so that each part
// is computed once. The parts from atoms and edges serve two such layers, side by side.
typedef struct {
    const RepflowShape *shape;
    bool updates_edges, updates_angles; // false where nothing would read the result
    bool from_distances, from_dots;     // see RepflowStart
    Layer self, symmetric;
    Layer from_centre, from_neighbor, edge_message, edge_self;
    Layer angle_from_centre, angle_from_left, angle_from_right, angle_message, angle_self;
    Layer from_angles;
    Updates node_updates, edge_updates, angle_updates;
} Repflow;

// What a block keeps from layer to layer. Both graphs are sorted, so the edges that form angles
// are the first of their centre's edges.
typedef struct {
    Graph graph, near;
    const int32_t *near_edge; // for each edge of `near`, the same edge in `graph`
    const int32_t *edge_near; // the reverse, plus 1; 0 for an edge that is not near
    Matrix edges, angles;     // angles are the pairs of `near`
} RepflowEdges;

// Reads all but the counts and the activation.
RepflowShape repflow_shape(const Scope *scope);
// `later` is the number of layers that follow.
Repflow repflow_load(const Scope *scope, const RepflowShape *shape, RepflowStart start, int later);

// `all_nodes` and `offers`, which is from_neighbor applied to it, have a row for each atom of the
// pass; `nodes` and `out` for each centre.
void repflow_run(const Repflow *layer, Stream *stream, const RepflowEdges *edges, Matrix all_nodes,
                 Matrix offers, Matrix nodes, Matrix out);
