// One layer of DPA-3, which passes messages between nodes (atoms), edges and angles. repflow.c
// gives its equations.
#pragma once

#include "kernels/neighbors/graph.h"
#include "models/layers/updates.h"

typedef struct {
    int node, edge, angle;        // widths: n_dim, e_dim and a_dim
    int axes, heads;              // axis_neuron and n_multi_edge_message
    bool with_angles, sequential; // update_angle and sequential_update
    bool smooth_edge_update;
    // With a_compress_rate, angles take in narrower nodes and edges.
    int node_in_angle, edge_in_angle; // their widths
    bool projected;                   // they are projections, and not the first columns
    double edge_norm, angle_norm; // e_sel and a_sel, over sel_reduce_factor with use_dynamic_sel
    Activation activation;
    UpdateStyle style;
} RepflowSettings;

// The embeddings that make the first layer's edges and angles from a distance and from a cosine.
// Where one is linear, that layer folds it into its own weights, and takes the distance or cosine
// itself as its input. Otherwise it is empty.
typedef struct {
    HostLayer edges, angles; // of EDGE_DISTANCE, and of an angle's cosine
} RepflowInitial;

// The layers of repflow.c's equations. One with several inputs is split by the rows of its weights,
// and the part that takes the edge, or else the angle, keeps its name.
typedef struct {
    const RepflowSettings *settings;
    bool updates_edges, updates_angles; // false where nothing would read the result
    bool from_distances, from_dots;     // see RepflowInitial
    Layer node_self, node_sym;
    Layer node_edge, edge_self;       // the rows that take e_ij
    Layer from_centre, from_neighbor; // the rows of those two, side by side, that take n_i and n_j
    Layer edge_angle1, angle_self;    // the rows that take a_ijk
    Layer angle_from_centre, angle_from_left, angle_from_right; // likewise for n_i, e_ij and e_ik
    Layer edge_angle2;
    Updates node_updates, edge_updates, angle_updates;
} Repflow;

// What a block keeps from layer to layer. Both graphs are sorted by distance, so the edges that
// form angles are the first of their centre's edges.
typedef struct {
    Graph graph, angle_graph;          // within e_rcut, and within a_rcut
    const int32_t *edge_of_angle_edge; // for each edge of `angle_graph`, the same edge in `graph`
    const int32_t *angle_edge_of_edge; // the reverse, plus 1; 0 for an edge that forms no angles
    Matrix edges, angles; // e for each edge of `graph`, a for each pair of `angle_graph`
} RepflowEdges;

// Reads all but the norms and the activation.
RepflowSettings repflow_settings(const Scope *scope);
// `later` is the number of layers that follow. The settings must outlive the result.
Repflow repflow_load(const Scope *scope, const RepflowSettings *settings, RepflowInitial initial,
                     int later);

// Updates the edges and angles in place, and writes the new nodes to `out`. `all_nodes`, and
// `neighbor_terms`, which is from_neighbor applied to it, have a row for each atom of the pass;
// `nodes` and `out` for each centre.
void repflow_run(const Repflow *layer, Stream *stream, const RepflowEdges *edges, Matrix all_nodes,
                 Matrix neighbor_terms, Matrix nodes, Matrix out);
