// One repflow layer of DPA-3 (dpa3.c has the reference). It updates three representations: n_i for
// each node, or atom; e_ij for each edge to a neighbour j within e_rcut; and a_ijk for each ordered
// pair, j = k included, of the nearest a_sel neighbours within a_rcut. Below, [ ] joins columns, '
// transposes, h_ij is the edge's EDGE_ANGULAR, sw and asw are the switches of the two cutoffs, and
// each named layer ends in the activation. edge_norm and angle_norm are e_sel and a_sel, over
// sel_reduce_factor with use_dynamic_sel. `axes` is axis_neuron, and there are n_multi_edge_message
// heads.
//
//   n_i is updated with
//       node_self(n_i)
//       node_sym [sym(e_ij), sym(n_j)]
//       sum over j of sw_ij node_edge [n_i, n_j, e_ij] / edge_norm      one update for each head
//   e_ij is updated with
//       edge_self [n_i, n_j, e_ij]
//       edge_angle2(m_ij)
//   a_ijk is updated with
//       angle_self [a_ijk, n_i, e_ik, e_ij]
//
//   sym(x) = the first `axes` rows of M'M / 3,  M = sum over j of sw_ij h_ij' x / sqrt(edge_norm)
//   m_ij = sum over k of asw_ij asw_ik edge_angle1 [a_ijk, n_i, e_ik, e_ij] / sqrt(angle_norm)
//
// An edge that forms no angles has m_ij = 0 with smooth_edge_update, and otherwise m_ij = e_ij.
// "Updated with" is a weighted sum of the old value and the terms; see layers/updates.h. All terms
// read the values from before the layer. With sequential_update each reads the latest instead, in
// the order edge_self, angle_self, edge_angle2, nodes. With a_compress_rate, the n and e that go
// into an angle are first made narrower. Without update_angle there are no a, and no edge_angle2.
//
// The code departs from this for speed:
// - A layer on [x, y, z] is the sum of three products, so the part of n_i or n_j is computed once
//   for each atom, and the part of e_ij in an angle once for each edge. Two layers with the same
//   inputs share those products.
// - node_edge and edge_angle1 are summed as they are made, and never stored.
// - Edges and angles are taken a slice of centres at a time, and overwritten in place.
// - The last layer updates no edges, and the last two no angles, since no node would see them.
//   With sequential_update the nodes do see them, so all layers update both.
// - The first layer folds linear embeddings of edges and angles into its weights (RepflowInitial).
#include "models/descriptors/repflow.h"

#include "base/util.h"
#include "models/layers/symmetrize.h"

RepflowSettings repflow_settings(const Scope *scope) {
    RepflowSettings settings = {
        .node = setting_integer(scope, "n_dim", 128, 1, MAX_WIDTH),
        .edge = setting_integer(scope, "e_dim", 64, 1, MAX_WIDTH),
        .angle = setting_integer(scope, "a_dim", 64, 1, MAX_WIDTH),
        .heads = setting_integer(scope, "n_multi_edge_message", 1, 1, MAX_HEADS),
        .with_angles = setting_flag(scope, "update_angle", true),
        .sequential = setting_flag(scope, "sequential_update", false),
        .smooth_edge_update = setting_flag(scope, "smooth_edge_update", false),
        .style = setting_update_style(scope, STYLE_RESIDUAL)};
    settings.axes = setting_integer(scope, "axis_neuron", 4, 1, MIN(settings.node, settings.edge));
    if (settings.sequential && (!settings.with_angles || settings.style != STYLE_RESIDUAL))
        setting_fail(scope, "sequential_update", "needs update_angle and res_residual");

    int rate = setting_integer(scope, "a_compress_rate", 0, 0, settings.angle);
    int edge_rate = setting_integer(scope, "a_compress_e_rate", 1, 1, 1000);
    settings.projected = !setting_flag(scope, "a_compress_use_split", false) && rate > 0;
    settings.node_in_angle = rate ? settings.angle / rate : settings.node;
    settings.edge_in_angle = rate ? settings.angle / (2 * rate) * edge_rate : settings.edge;
    if (settings.with_angles && !settings.projected &&
        (settings.node_in_angle > settings.node || settings.edge_in_angle > settings.edge))
        setting_fail(scope, "a_compress_rate", "it asks for more columns than there are");
    settings_ignore(scope, "optim_update fix_stat_std skip_stat");
    return settings;
}

static Layer upload(const Scope *scope, HostMatrix matrix, HostMatrix bias, Activation activation) {
    return layer_upload(scope,
                        (HostLayer){.matrix = matrix, .bias = bias, .activation = activation});
}

// The rows of `whole` that take `count` inputs from `first` on. Unless `initial` is empty, it makes
// those inputs and is folded in; what its bias adds goes into that of `whole`.
static Layer input_part(const Scope *scope, HostLayer *whole, int first, int count,
                        HostLayer initial, Activation activation) {
    Stream *stream = scope_stream(scope);
    HostMatrix matrix = host_matrix_rows(stream, whole->matrix, first, count, 1);
    if (initial.bias.columns)
        whole->bias = host_matrix_product(
            stream, host_matrix_beside(stream, initial.bias, host_matrix_identity(stream, 1)),
            host_matrix_below(stream, matrix, whole->bias));
    if (initial.matrix.columns)
        matrix = host_matrix_product(stream, initial.matrix, matrix);
    return upload(scope, matrix, (HostMatrix){0}, activation);
}

// The layers on [n_i, n_j, e_ij].
static void load_edge_layers(Repflow *layer, const Scope *scope, HostLayer initial) {
    Stream *stream = scope_stream(scope);
    const RepflowSettings *settings = layer->settings;
    const Activation none = {0};
    const int node = settings->node, edge = settings->edge, inputs = 2 * node + edge;
    HostLayer message =
        host_layer_load(scope, "node_edge_linear", inputs, settings->heads * node, true);
    HostLayer self = host_layer_load(scope, "edge_self_linear", inputs, edge, true);
    layer->node_edge = input_part(scope, &message, 2 * node, edge, initial, settings->activation);
    if (layer->updates_edges) {
        layer->edge_self = input_part(scope, &self, 2 * node, edge, initial, settings->activation);
        message.matrix = host_matrix_beside(stream, message.matrix, self.matrix);
        message.bias = host_matrix_beside(stream, message.bias, self.bias);
    }
    layer->from_centre =
        upload(scope, host_matrix_rows(stream, message.matrix, 0, node, 1), message.bias, none);
    layer->from_neighbor = upload(scope, host_matrix_rows(stream, message.matrix, node, node, 1),
                                  (HostMatrix){0}, none);
}

// The layers on [a_ijk, n_i, e_ik, e_ij]. As in Pairs, ij is the left edge and ik the right.
static void load_angle_layers(Repflow *layer, const Scope *scope, HostLayer initial) {
    Stream *stream = scope_stream(scope);
    const RepflowSettings *settings = layer->settings;
    const Activation none = {0};
    const int angle = settings->angle, node = settings->node_in_angle,
              edge = settings->edge_in_angle;
    const int inputs = angle + node + 2 * edge;
    HostLayer message = host_layer_load(scope, "edge_angle_linear1", inputs, settings->edge, true);
    HostLayer self = host_layer_load(scope, "angle_self_linear", inputs, angle, true);
    layer->edge_angle1 = input_part(scope, &message, 0, angle, initial, settings->activation);
    if (layer->updates_angles) {
        layer->angle_self = input_part(scope, &self, 0, angle, initial, settings->activation);
        message.matrix = host_matrix_beside(stream, message.matrix, self.matrix);
        message.bias = host_matrix_beside(stream, message.bias, self.bias);
    }
    HostMatrix centre = host_matrix_rows(stream, message.matrix, angle, node, 1);
    HostMatrix right = host_matrix_rows(stream, message.matrix, angle + node, edge, 1);
    HostMatrix left = host_matrix_rows(stream, message.matrix, angle + node + edge, edge, 1);
    if (settings->projected) {
        HostMatrix of_node =
            host_layer_load(scope, "a_compress_n_linear", settings->node, node, false).matrix;
        HostMatrix of_edge =
            host_layer_load(scope, "a_compress_e_linear", settings->edge, edge, false).matrix;
        centre = host_matrix_product(stream, of_node, centre);
        right = host_matrix_product(stream, of_edge, right);
        left = host_matrix_product(stream, of_edge, left);
    }
    layer->angle_from_centre = upload(scope, centre, message.bias, none);
    layer->angle_from_left = upload(scope, left, (HostMatrix){0}, none);
    layer->angle_from_right = upload(scope, right, (HostMatrix){0}, none);
    layer->edge_angle2 = layer_load(scope, "edge_angle_linear2", settings->edge, settings->edge,
                                    true, settings->activation);
    layer->angle_updates = updates_load(scope, settings->style, "a_residual", 1, angle, angle);
}

Repflow repflow_load(const Scope *scope, const RepflowSettings *settings, RepflowInitial initial,
                     int later) {
    const int node = settings->node, edge = settings->edge;
    Repflow layer = {.settings = settings,
                     .updates_edges = settings->sequential || later >= 1,
                     .updates_angles = settings->sequential || later >= 2,
                     .from_distances = initial.edges.matrix.columns > 0,
                     .from_dots = initial.angles.matrix.columns > 0};
    layer.node_self = layer_load(scope, "node_self_mlp", node, node, true, settings->activation);
    layer.node_sym = layer_load(scope, "node_sym_linear", (node + edge) * settings->axes, node,
                                true, settings->activation);
    load_edge_layers(&layer, scope, initial.edges);
    if (settings->with_angles)
        load_angle_layers(&layer, scope, initial.angles);
    layer.node_updates =
        updates_load(scope, settings->style, "n_residual", 2 + settings->heads, node, node);
    layer.edge_updates =
        updates_load(scope, settings->style, "e_residual", 1 + settings->with_angles, edge, edge);
    // Its results are added to the edges as they are, so edge_angle2 applies its update's scale.
    if (settings->with_angles && !scope_failed(scope))
        layer.edge_angle2.timestep = layer.edge_updates.scales[1];
    return layer;
}

// One layer on one block.
typedef struct {
    const Repflow *layer;
    const RepflowEdges *edges;
    Matrix all_nodes, neighbor_terms; // for each atom of the pass
    // For each centre.
    Matrix centre_terms, angle_centre_terms; // from_centre and angle_from_centre of n_i
    Matrix edge_moments, node_moments;       // M of sym(e_ij) and of sym(n_j)
    Matrix node_messages;                    // the sums of node_edge
    // With smooth_edge_update: edge_angle2(m), in the rows that angle_edge_of_edge gives.
    Matrix angle_messages;
    int angles_done; // by earlier slices
} RepflowRun;

// A layer on [n_i, n_j, e_ij], not yet run. Its terms of n_i and n_j start at `column`.
static Dense on_edges(const RepflowRun *run, const Graph *slice, const Layer *layer, int column) {
    int width = layer->weights.outputs;
    Matrix in = run->layer->from_distances ? graph_columns(slice, EDGE_DISTANCE, 1)
                                           : slice_edges(slice, run->edges->edges);
    Dense dense = layer_dense(layer, in, (Matrix){0});
    dense.addends[0] =
        rows_indexed(matrix_columns(run->centre_terms, column, width), slice->centre, 0);
    dense.addends[1] =
        rows_indexed(matrix_columns(run->neighbor_terms, column, width), slice->neighbor, 0);
    return dense;
}

// What the nodes need from the slice's edges: the sums of node_edge, and both M.
static void sum_over_edges(const RepflowRun *run, Stream *stream, const Graph *slice) {
    const RepflowSettings *settings = run->layer->settings;
    Dense message = on_edges(run, slice, &run->layer->node_edge, 0);
    message.out = rows_of(matrix_shape(slice->edges, run->node_messages.columns));
    run_segment_sum(stream, &(SegmentSum){.segments = slice->segments,
                                          .dense = &message,
                                          .weights = graph_columns(slice, EDGE_SWITCH, 1),
                                          .scale = (float)(1 / settings->edge_norm),
                                          .out = slice_centres(slice, run->node_messages)});
    for (int from_atoms = 0; from_atoms < 2; from_atoms++)
        run_segment_sum(
            stream,
            &(SegmentSum){
                .segments = slice->segments,
                .values = from_atoms ? rows_indexed(run->all_nodes, slice->neighbor, 0)
                                     : rows_of(slice_edges(slice, run->edges->edges)),
                .weights = graph_columns(slice, EDGE_ANGULAR, 3),
                .row_scale = graph_columns(slice, EDGE_SWITCH, 1),
                .scale = (float)(1 / sqrt(settings->edge_norm)),
                .out = slice_centres(slice, from_atoms ? run->node_moments : run->edge_moments)});
}

// A layer on [a_ijk, n_i, e_ik, e_ij], not yet run. `left` has the terms of n_i and e_ij, and
// `right` those of e_ik, from `column` on.
static Dense on_angles(const Layer *layer, Matrix angles, const Pairs *pairs, Matrix left,
                       Matrix right, int column) {
    int width = layer->weights.outputs;
    Dense dense = layer_dense(layer, angles, (Matrix){0});
    dense.addends[0] = rows_indexed(matrix_columns(left, column, width), pairs->left, 0);
    dense.addends[1] = rows_indexed(matrix_columns(right, column, width), pairs->right, 0);
    return dense;
}

// Updates the angles, and returns m_ij for each edge of `angle_graph`, whose e are `angle_edges`.
static Matrix sum_over_angles(RepflowRun *run, Stream *stream, const Graph *angle_graph,
                              IndexedRows angle_edges) {
    const Repflow *layer = run->layer;
    const RepflowSettings *settings = layer->settings;
    Matrix edge_inputs =
        stream_matrix(stream, NULL, angle_graph->edges, layer->angle_from_left.weights.inputs);
    run_copy(stream, angle_edges, edge_inputs);
    Matrix right = layer_apply(stream, &layer->angle_from_right, edge_inputs);
    Matrix left = stream_matrix(stream, NULL, angle_graph->edges, right.columns);
    Dense from_left = layer_dense(&layer->angle_from_left, edge_inputs, left);
    from_left.addends[0] = rows_indexed(run->angle_centre_terms, angle_graph->centre, 0);
    run_dense(stream, &from_left);

    Pairs pairs = graph_pairs(stream, angle_graph, EDGE_VECTOR, false);
    Matrix angles = matrix_rows(run->edges->angles, run->angles_done, pairs.dots.rows);
    run->angles_done += angles.rows;
    Matrix in = layer->from_dots ? pairs.dots : angles;
    UpdateSum sum = update_sum(&layer->angle_updates, angles, angles);
    if (settings->sequential)
        update_with(stream, &sum,
                    on_angles(&layer->angle_self, in, &pairs, left, right, settings->edge));
    Dense message = on_angles(&layer->edge_angle1, in, &pairs, left, right, 0);
    message.out = rows_of(matrix_shape(angles.rows, settings->edge));
    Matrix sums = stream_matrix(stream, NULL, angle_graph->edges, settings->edge);
    run_segment_sum(
        stream, &(SegmentSum){.segments = {.first = pairs.row_first, .count = angle_graph->edges},
                              .dense = &message,
                              .weights = pairs.both_switches,
                              .scale = (float)(1 / sqrt(settings->angle_norm)),
                              .out = sums});
    if (!settings->sequential && layer->updates_angles)
        update_with(stream, &sum,
                    on_angles(&layer->angle_self, in, &pairs, left, right, settings->edge));
    return sums;
}

// Updates the angles, and returns edge_angle2(m_ij) for the slice, whose e are `edges`.
static IndexedRows angle_messages_to_edges(RepflowRun *run, Stream *stream, const Graph *slice,
                                           Matrix edges) {
    const Layer *layer = &run->layer->edge_angle2;
    Graph angle_graph = graph_slice(&run->edges->angle_graph, slice->start, slice->segments.count);
    const int32_t *edge_numbers = run->edges->edge_of_angle_edge + angle_graph.segments.base;
    Matrix sums = sum_over_angles(run, stream, &angle_graph,
                                  rows_indexed(edges, edge_numbers, slice->segments.base));
    if (run->layer->settings->smooth_edge_update) {
        layer_run(
            stream, layer, sums,
            matrix_rows(run->angle_messages, 1 + angle_graph.segments.base, angle_graph.edges));
        return rows_indexed(run->angle_messages,
                            run->edges->angle_edge_of_edge + slice->segments.base, 0);
    }
    // First m_ij = e_ij for all edges; those with angles are then overwritten.
    Matrix angle_messages = layer_apply(stream, layer, edges);
    Dense dense = layer_dense(layer, sums, angle_messages);
    dense.out = rows_indexed(angle_messages, edge_numbers, slice->segments.base);
    run_dense(stream, &dense);
    return rows_of(angle_messages);
}

// Row 0 is edge_angle2(0), for all the edges without angles. The slices fill in the others.
static Matrix new_angle_messages(const Layer *layer, Stream *stream, int angle_edges) {
    Matrix angle_messages = stream_matrix(stream, NULL, 1 + angle_edges, layer->weights.outputs);
    Dense no_angles = layer_dense(layer, (Matrix){0}, matrix_rows(angle_messages, 0, 1));
    no_angles.weights = (Weights){0};
    run_dense(stream, &no_angles);
    return angle_messages;
}

static void update_edges(RepflowRun *run, Stream *stream, const Graph *slice) {
    const Repflow *layer = run->layer;
    const RepflowSettings *settings = layer->settings;
    Matrix edges = slice_edges(slice, run->edges->edges);
    Dense self = on_edges(run, slice, &layer->edge_self, run->node_messages.columns);
    if (settings->with_angles && !settings->sequential)
        self.extra = angle_messages_to_edges(run, stream, slice, edges);
    UpdateSum sum = update_sum(&layer->edge_updates, edges, edges);
    update_with(stream, &sum, self);
    if (settings->sequential)
        run_dense(stream, &(Dense){.addends = {rows_of(edges),
                                               angle_messages_to_edges(run, stream, slice, edges)},
                                   .out = rows_of(edges)});
}

void repflow_run(const Repflow *layer, Stream *stream, const RepflowEdges *edges, Matrix all_nodes,
                 Matrix neighbor_terms, Matrix nodes, Matrix out) {
    const RepflowSettings *settings = layer->settings;
    const int node = settings->node, edge = settings->edge, axes = settings->axes;
    bool with_angles = settings->with_angles && layer->updates_edges;
    RepflowRun run = {.layer = layer,
                      .edges = edges,
                      .all_nodes = all_nodes,
                      .neighbor_terms = neighbor_terms,
                      .centre_terms = layer_apply(stream, &layer->from_centre, nodes),
                      .edge_moments = stream_matrix(stream, NULL, nodes.rows, 3 * edge),
                      .node_moments = stream_matrix(stream, NULL, nodes.rows, 3 * node),
                      .node_messages =
                          stream_matrix(stream, NULL, nodes.rows, settings->heads * node)};
    if (with_angles)
        run.angle_centre_terms = layer_apply(stream, &layer->angle_from_centre, nodes);
    if (with_angles && settings->smooth_edge_update)
        run.angle_messages =
            new_angle_messages(&layer->edge_angle2, stream, edges->angle_graph.edges);
    for (SliceIterator s = {.graph = &edges->graph,
                            .edge_floats = settings->heads * node + edge,
                            .paired = with_angles ? &edges->angle_graph : NULL,
                            .pair_floats = edge + settings->angle + PAIR_FLOATS};
         next_slice(stream, &s);) {
        if (settings->sequential)
            update_edges(&run, stream, &s.slice);
        sum_over_edges(&run, stream, &s.slice);
        if (!settings->sequential && layer->updates_edges)
            update_edges(&run, stream, &s.slice);
    }

    Matrix symmetrized = stream_matrix(stream, NULL, nodes.rows, (edge + node) * axes);
    symmetrize(stream, run.edge_moments, axes, matrix_columns(symmetrized, 0, edge * axes));
    symmetrize(stream, run.node_moments, axes,
               matrix_columns(symmetrized, edge * axes, node * axes));
    UpdateSum sum = update_sum(&layer->node_updates, nodes, out);
    update_with_layer(stream, &sum, &layer->node_self, nodes);
    update_with_layer(stream, &sum, &layer->node_sym, symmetrized);
    for (int head = 0; head < settings->heads; head++)
        update_with_rows(stream, &sum, matrix_columns(run.node_messages, head * node, node));
}
