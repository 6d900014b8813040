#include "models/descriptors/repflow.h"

#include "base/util.h"

RepflowShape repflow_shape(const Scope *scope) {
    RepflowShape shape = {.node = setting_integer(scope, "n_dim", 128, 1, MAX_WIDTH),
                          .edge = setting_integer(scope, "e_dim", 64, 1, MAX_WIDTH),
                          .angle = setting_integer(scope, "a_dim", 64, 1, MAX_WIDTH),
                          .heads = setting_integer(scope, "n_multi_edge_message", 1, 1, MAX_HEADS),
                          .with_angles = setting_flag(scope, "update_angle", true),
                          .sequential = setting_flag(scope, "sequential_update", false),
                          .smooth_edges = setting_flag(scope, "smooth_edge_update", false),
                          .style = setting_update_style(scope, STYLE_RESIDUAL)};
    shape.axes = setting_integer(scope, "axis_neuron", 4, 1, MIN(shape.node, shape.edge));
    if (shape.sequential && (!shape.with_angles || shape.style != STYLE_RESIDUAL))
        setting_fail(scope, "sequential_update", "needs update_angle and res_residual");

    int rate = setting_integer(scope, "a_compress_rate", 0, 0, shape.angle);
    int edge_rate = setting_integer(scope, "a_compress_e_rate", 1, 1, 1000);
    shape.projected = !setting_flag(scope, "a_compress_use_split", false) && rate > 0;
    shape.node_in_angle = rate ? shape.angle / rate : shape.node;
    shape.edge_in_angle = rate ? shape.angle / (2 * rate) * edge_rate : shape.edge;
    if (shape.with_angles && !shape.projected &&
        (shape.node_in_angle > shape.node || shape.edge_in_angle > shape.edge))
        setting_fail(scope, "a_compress_rate", "it asks for more columns than there are");
    settings_ignore(scope, "optim_update fix_stat_std skip_stat");
    return shape;
}

static Layer upload(const Scope *scope, HostMatrix matrix, HostMatrix bias, Activation activation) {
    return layer_upload(scope,
                        (HostLayer){.matrix = matrix, .bias = bias, .activation = activation});
}

// The part of `whole` that takes `count` inputs from `first` on, which `start` makes unless it is
// empty. What the start's bias adds goes into that of `whole`.
static Layer own_part(const Scope *scope, HostLayer *whole, int first, int count, HostLayer start,
                      Activation activation) {
    Stream *stream = scope_stream(scope);
    HostMatrix matrix = host_matrix_rows(stream, whole->matrix, first, count, 1);
    if (start.bias.columns)
        whole->bias = host_matrix_product(
            stream, host_matrix_beside(stream, start.bias, host_matrix_identity(stream, 1)),
            host_matrix_below(stream, matrix, whole->bias));
    if (start.matrix.columns)
        matrix = host_matrix_product(stream, start.matrix, matrix);
    return upload(scope, matrix, (HostMatrix){0}, activation);
}

// The inputs are the centre, the neighbour and the edge.
static void load_edge_layers(Repflow *layer, const Scope *scope, HostLayer start) {
    Stream *stream = scope_stream(scope);
    const RepflowShape *shape = layer->shape;
    const Activation none = {0};
    const int node = shape->node, edge = shape->edge, inputs = 2 * node + edge;
    HostLayer message =
        host_layer_load(scope, "node_edge_linear", inputs, shape->heads * node, true);
    HostLayer self = host_layer_load(scope, "edge_self_linear", inputs, edge, true);
    layer->edge_message = own_part(scope, &message, 2 * node, edge, start, shape->activation);
    if (layer->updates_edges) {
        layer->edge_self = own_part(scope, &self, 2 * node, edge, start, shape->activation);
        message.matrix = host_matrix_beside(stream, message.matrix, self.matrix);
        message.bias = host_matrix_beside(stream, message.bias, self.bias);
    }
    layer->from_centre =
        upload(scope, host_matrix_rows(stream, message.matrix, 0, node, 1), message.bias, none);
    layer->from_neighbor = upload(scope, host_matrix_rows(stream, message.matrix, node, node, 1),
                                  (HostMatrix){0}, none);
}

// The inputs are the angle, the centre, the right edge and the left edge.
static void load_angle_layers(Repflow *layer, const Scope *scope, HostLayer start) {
    Stream *stream = scope_stream(scope);
    const RepflowShape *shape = layer->shape;
    const Activation none = {0};
    const int angle = shape->angle, node = shape->node_in_angle, edge = shape->edge_in_angle;
    const int inputs = angle + node + 2 * edge;
    HostLayer message = host_layer_load(scope, "edge_angle_linear1", inputs, shape->edge, true);
    HostLayer self = host_layer_load(scope, "angle_self_linear", inputs, angle, true);
    layer->angle_message = own_part(scope, &message, 0, angle, start, shape->activation);
    if (layer->updates_angles) {
        layer->angle_self = own_part(scope, &self, 0, angle, start, shape->activation);
        message.matrix = host_matrix_beside(stream, message.matrix, self.matrix);
        message.bias = host_matrix_beside(stream, message.bias, self.bias);
    }
    HostMatrix centre = host_matrix_rows(stream, message.matrix, angle, node, 1);
    HostMatrix right = host_matrix_rows(stream, message.matrix, angle + node, edge, 1);
    HostMatrix left = host_matrix_rows(stream, message.matrix, angle + node + edge, edge, 1);
    if (shape->projected) {
        HostMatrix of_node =
            host_layer_load(scope, "a_compress_n_linear", shape->node, node, false).matrix;
        HostMatrix of_edge =
            host_layer_load(scope, "a_compress_e_linear", shape->edge, edge, false).matrix;
        centre = host_matrix_product(stream, of_node, centre);
        right = host_matrix_product(stream, of_edge, right);
        left = host_matrix_product(stream, of_edge, left);
    }
    layer->angle_from_centre = upload(scope, centre, message.bias, none);
    layer->angle_from_left = upload(scope, left, (HostMatrix){0}, none);
    layer->angle_from_right = upload(scope, right, (HostMatrix){0}, none);
    layer->from_angles =
        layer_load(scope, "edge_angle_linear2", shape->edge, shape->edge, true, shape->activation);
    layer->angle_updates = updates_load(scope, shape->style, "a_residual", 1, angle, angle);
}

Repflow repflow_load(const Scope *scope, const RepflowShape *shape, RepflowStart start, int later) {
    const int node = shape->node, edge = shape->edge;
    Repflow layer = {.shape = shape,
                     .updates_edges = shape->sequential || later >= 1,
                     .updates_angles = shape->sequential || later >= 2,
                     .from_distances = start.edges.matrix.columns > 0,
                     .from_dots = start.angles.matrix.columns > 0};
    layer.self = layer_load(scope, "node_self_mlp", node, node, true, shape->activation);
    layer.symmetric = layer_load(scope, "node_sym_linear", (node + edge) * shape->axes, node, true,
                                 shape->activation);
    load_edge_layers(&layer, scope, start.edges);
    if (shape->with_angles)
        load_angle_layers(&layer, scope, start.angles);
    layer.node_updates =
        updates_load(scope, shape->style, "n_residual", 2 + shape->heads, node, node);
    layer.edge_updates =
        updates_load(scope, shape->style, "e_residual", 1 + shape->with_angles, edge, edge);
    if (shape->with_angles && !scope_failed(scope))
        layer.from_angles.step = layer.edge_updates.scales[1];
    return layer;
}

// One layer on one block. The matrices after `offers` have a row for each centre.
typedef struct {
    const Repflow *layer;
    const RepflowEdges *edges;
    Matrix all_nodes, offers;
    Matrix centres, angle_centres;
    Matrix edge_moments, node_moments, messages;
    Matrix heard;    // with smooth_edges, as RepflowEdges.edge_near numbers its rows
    int angles_done; // by earlier slices
} Work;

// Applies the edge's part of a layer whose other parts start at `column`.
static Dense on_edges(const Work *work, const Graph *slice, const Layer *layer, int column) {
    int width = layer->weights.outputs;
    Matrix in = work->layer->from_distances ? graph_columns(slice, EDGE_DISTANCE, 1)
                                            : slice_edges(slice, work->edges->edges);
    Dense dense = layer_dense(layer, in, (Matrix){0});
    dense.addends[0] = rows_indexed(matrix_columns(work->centres, column, width), slice->centre, 0);
    dense.addends[1] =
        rows_indexed(matrix_columns(work->offers, column, width), slice->neighbor, 0);
    return dense;
}

static void gather_to_atoms(const Work *work, Stream *stream, const Graph *slice) {
    const RepflowShape *shape = work->layer->shape;
    Dense message = on_edges(work, slice, &work->layer->edge_message, 0);
    message.out = rows_of(matrix_shape(slice->edges, work->messages.columns));
    run_segment_sum(stream, &(SegmentSum){.segments = slice->segments,
                                          .dense = &message,
                                          .weights = graph_columns(slice, EDGE_SWITCH, 1),
                                          .scale = (float)(1 / shape->edge_count),
                                          .out = slice_centres(slice, work->messages)});
    for (int from_atoms = 0; from_atoms < 2; from_atoms++)
        run_segment_sum(
            stream,
            &(SegmentSum){
                .segments = slice->segments,
                .values = from_atoms ? rows_indexed(work->all_nodes, slice->neighbor, 0)
                                     : rows_of(slice_edges(slice, work->edges->edges)),
                .weights = graph_columns(slice, EDGE_ANGULAR, 3),
                .row_scale = graph_columns(slice, EDGE_SWITCH, 1),
                .scale = (float)(1 / sqrt(shape->edge_count)),
                .out = slice_centres(slice, from_atoms ? work->node_moments : work->edge_moments)});
}

static Dense on_angles(const Layer *layer, Matrix angles, const Pairs *pairs, Matrix left,
                       Matrix right, int column) {
    int width = layer->weights.outputs;
    Dense dense = layer_dense(layer, angles, (Matrix){0});
    dense.addends[0] = rows_indexed(matrix_columns(left, column, width), pairs->left, 0);
    dense.addends[1] = rows_indexed(matrix_columns(right, column, width), pairs->right, 0);
    return dense;
}

// Updates the angles, and returns the sum of their messages for each near edge.
static Matrix pass_angles(Work *work, Stream *stream, const Graph *near, IndexedRows near_edges) {
    const Repflow *layer = work->layer;
    const RepflowShape *shape = layer->shape;
    Matrix seen = stream_matrix(stream, NULL, near->edges, layer->angle_from_left.weights.inputs);
    run_copy(stream, near_edges, seen);
    Matrix right = layer_apply(stream, &layer->angle_from_right, seen);
    Matrix left = stream_matrix(stream, NULL, near->edges, right.columns);
    Dense from_left = layer_dense(&layer->angle_from_left, seen, left);
    from_left.addends[0] = rows_indexed(work->angle_centres, near->centre, 0);
    run_dense(stream, &from_left);

    Pairs pairs = graph_pairs(stream, near, EDGE_VECTOR, false);
    Matrix angles = matrix_rows(work->edges->angles, work->angles_done, pairs.dots.rows);
    work->angles_done += angles.rows;
    Matrix in = layer->from_dots ? pairs.dots : angles;
    Updating updating = {&layer->angle_updates, angles, angles, 0};
    if (shape->sequential)
        update_with(stream, &updating,
                    on_angles(&layer->angle_self, in, &pairs, left, right, shape->edge));
    Dense message = on_angles(&layer->angle_message, in, &pairs, left, right, 0);
    message.out = rows_of(matrix_shape(angles.rows, shape->edge));
    Matrix sums = stream_matrix(stream, NULL, near->edges, shape->edge);
    run_segment_sum(stream, &(SegmentSum){.segments = {pairs.row_first, near->edges, 0},
                                          .dense = &message,
                                          .weights = pairs.both_switches,
                                          .scale = (float)(1 / sqrt(shape->angle_count)),
                                          .out = sums});
    if (!shape->sequential && layer->updates_angles)
        update_with(stream, &updating,
                    on_angles(&layer->angle_self, in, &pairs, left, right, shape->edge));
    return sums;
}

// For each edge, the update that its angles make; `edges` is what they see.
static IndexedRows hear_angles(Work *work, Stream *stream, const Graph *slice, Matrix edges) {
    const Layer *layer = &work->layer->from_angles;
    Graph near = graph_slice(&work->edges->near, slice->start, slice->segments.count);
    const int32_t *places = work->edges->near_edge + near.segments.base;
    Matrix sums =
        pass_angles(work, stream, &near, rows_indexed(edges, places, slice->segments.base));
    if (work->layer->shape->smooth_edges) {
        layer_run(stream, layer, sums,
                  matrix_rows(work->heard, 1 + near.segments.base, near.edges));
        return rows_indexed(work->heard, work->edges->edge_near + slice->segments.base, 0);
    }
    Matrix heard = layer_apply(stream, layer, edges);
    Dense dense = layer_dense(layer, sums, heard);
    dense.out = rows_indexed(heard, places, slice->segments.base);
    run_dense(stream, &dense);
    return rows_of(heard);
}

// An edge without angles hears what the layer makes of zeros.
static Matrix start_hearing(const Layer *layer, Stream *stream, int near_edges) {
    Matrix heard = stream_matrix(stream, NULL, 1 + near_edges, layer->weights.outputs);
    Dense silence = layer_dense(layer, (Matrix){0}, matrix_rows(heard, 0, 1));
    silence.weights = (Weights){0};
    run_dense(stream, &silence);
    return heard;
}

static void update_edges(Work *work, Stream *stream, const Graph *slice) {
    const Repflow *layer = work->layer;
    const RepflowShape *shape = layer->shape;
    Matrix edges = slice_edges(slice, work->edges->edges);
    Dense self = on_edges(work, slice, &layer->edge_self, work->messages.columns);
    if (shape->with_angles && !shape->sequential)
        self.extra = hear_angles(work, stream, slice, edges);
    update_with(stream, &(Updating){&layer->edge_updates, edges, edges, 0}, self);
    if (shape->sequential)
        run_dense(stream,
                  &(Dense){.addends = {rows_of(edges), hear_angles(work, stream, slice, edges)},
                           .out = rows_of(edges)});
}

void repflow_run(const Repflow *layer, Stream *stream, const RepflowEdges *edges, Matrix all_nodes,
                 Matrix offers, Matrix nodes, Matrix out) {
    const RepflowShape *shape = layer->shape;
    const int node = shape->node, edge = shape->edge, axes = shape->axes;
    bool with_angles = shape->with_angles && layer->updates_edges;
    Work work = {.layer = layer,
                 .edges = edges,
                 .all_nodes = all_nodes,
                 .offers = offers,
                 .centres = layer_apply(stream, &layer->from_centre, nodes),
                 .edge_moments = stream_matrix(stream, NULL, nodes.rows, 3 * edge),
                 .node_moments = stream_matrix(stream, NULL, nodes.rows, 3 * node),
                 .messages = stream_matrix(stream, NULL, nodes.rows, shape->heads * node)};
    if (with_angles)
        work.angle_centres = layer_apply(stream, &layer->angle_from_centre, nodes);
    if (with_angles && shape->smooth_edges)
        work.heard = start_hearing(&layer->from_angles, stream, edges->near.edges);
    for (SliceIterator s = {.graph = &edges->graph,
                            .edge_floats = shape->heads * node + edge,
                            .paired = with_angles ? &edges->near : NULL,
                            .pair_floats = edge + shape->angle + PAIR_FLOATS};
         next_slice(stream, &s);) {
        if (shape->sequential)
            update_edges(&work, stream, &s.slice);
        gather_to_atoms(&work, stream, &s.slice);
        if (!shape->sequential && layer->updates_edges)
            update_edges(&work, stream, &s.slice);
    }

    Matrix symmetric = stream_matrix(stream, NULL, nodes.rows, (edge + node) * axes);
    run_gram(stream, &(Gram){work.edge_moments, 3, axes, 1.0F / 3,
                             matrix_columns(symmetric, 0, edge * axes), false});
    run_gram(stream, &(Gram){work.node_moments, 3, axes, 1.0F / 3,
                             matrix_columns(symmetric, edge * axes, node * axes), false});
    Updating updating = {&layer->node_updates, nodes, out, 0};
    update_with_layer(stream, &updating, &layer->self, nodes);
    update_with_layer(stream, &updating, &layer->symmetric, symmetric);
    for (int head = 0; head < shape->heads; head++)
        update_with_rows(stream, &updating, matrix_columns(work.messages, head * node, node));
}
