// One repformer layer of DPA-2 (dpa2.c has the reference). For atom i with neighbours j and k, sw
// is an edge's switch, N is nsel, * is a product column by column, and [ ] joins columns. Each of
// the terms is there only if its setting is on, and all read the values from before the layer.
//
//   conv_i = sum over j of sw_ij g1_j * convolution(g2_ij) / N
//   sym(x)_i = the first `axes` rows of M'M / 3,  M = sum over j of sw_ij h2_ij' x_j / sqrt(N)
//   grrg_i = sym(g2_ij),  drrd_i = sym(g1_j)
//
//   g1_i  is updated with  act(g1_self(g1_i)),  conv_i,  act(mix [grrg_i, drrd_i]),
//                          and attention from g1_i to the g1_j
//   g2_ij is updated with  act(g2_self(g2_ij)),  g1g1(sw_ij g1_i * g1_j),
//                          and g2_norm(g2_output(sum over k of w_jk g2_ik))
//   h2_ij is updated with  h2_output(sum over k of w_jk h2_ik)
//
// where w_jk = softmax over k of (query(g2_ij) . key(g2_ik)) h2_ij . h2_ik / sqrt(3), for each
// head. layers/updates.h says how updates are added, and kernels/operations.h how attention is
// smoothed.
//
// Without g1_out_mlp, g1_i is an input of `mix` instead. Without g1_out_conv, so is conv_i, and the
// projection then applies to g1_j and not to g2_ij. Without use_sqrt_nnei, M is divided by N. If
// the model is not smooth, sw is 1, and N is the atom's number of neighbours.
//
// For speed, the projections of attention are multiplied together on loading, and edges are taken
// a slice at a time, with g2 and h2 overwritten in place.
#include "models/descriptors/repformer.h"

#include "base/util.h"
#include "models/layers/slot_occupancy.h"
#include "models/layers/symmetrize.h"

RepformerShape repformer_shape(const Scope *scope) {
    RepformerShape shape = {.g1 = setting_integer(scope, "g1_dim", 128, 1, MAX_WIDTH),
                            .g2 = setting_integer(scope, "g2_dim", 16, 1, MAX_WIDTH),
                            .convolution = setting_flag(scope, "update_g1_has_conv", true),
                            .grrg = setting_flag(scope, "update_g1_has_grrg", true),
                            .drrd = setting_flag(scope, "update_g1_has_drrd", true),
                            .g1_attention = setting_flag(scope, "update_g1_has_attn", true),
                            .g1g1 = setting_flag(scope, "update_g2_has_g1g1", true),
                            .g2_attention = setting_flag(scope, "update_g2_has_attn", true),
                            .h2_update = setting_flag(scope, "update_h2", false),
                            .g1_out_conv = setting_flag(scope, "g1_out_conv", true),
                            .g1_out_mlp = setting_flag(scope, "g1_out_mlp", true),
                            .gated = setting_flag(scope, "attn2_has_gate", false),
                            .use_sqrt_nnei = setting_flag(scope, "use_sqrt_nnei", true),
                            .g1_depth = setting_integer(scope, "attn1_hidden", 64, 1, MAX_WIDTH),
                            .g1_heads = setting_integer(scope, "attn1_nhead", 4, 1, MAX_HEADS),
                            .g2_depth = setting_integer(scope, "attn2_hidden", 16, 1, MAX_WIDTH),
                            .g2_heads = setting_integer(scope, "attn2_nhead", 4, 1, MAX_HEADS),
                            .norm_epsilon = setting_number(scope, "ln_eps", 1e-5, 0, 1e3),
                            .activation = setting_activation(scope, "tanh"),
                            .style = setting_update_style(scope, STYLE_AVERAGE)};
    int most_axes = MIN(shape.grrg ? shape.g2 : MAX_WIDTH, shape.drrd ? shape.g1 : MAX_WIDTH);
    shape.axes = setting_integer(scope, "axis_neuron", 4, 1, most_axes);
    settings_ignore(scope, "trainable_ln set_davg_zero");
    return shape;
}

// Where each part of the mixing layer's input starts.
typedef struct {
    int convolution, grrg, drrd, width;
} MixColumns;

static MixColumns mix_columns(const RepformerShape *shape) {
    MixColumns at = {.convolution = shape->g1_out_mlp ? 0 : shape->g1};
    at.grrg = at.convolution + (shape->convolution && !shape->g1_out_conv ? shape->g2 : 0);
    at.drrd = at.grrg + (shape->grrg ? shape->axes * shape->g2 : 0);
    at.width = at.drrd + (shape->drrd ? shape->axes * shape->g1 : 0);
    return at;
}

static HostMatrix matrix_of(const Scope *scope, const char *name, int inputs, int outputs) {
    return host_layer_load(scope, name, inputs, outputs, false).matrix;
}

// Attention is folded at both ends. The query's projection takes over the key's, and the output's
// takes over the value's, so that all heads share the plain features as keys and values.

static HostMatrix fold_query(Stream *stream, HostMatrix queries, HostMatrix query, HostMatrix key) {
    return host_matrix_beside(
        stream, queries, host_matrix_product(stream, query, host_matrix_transposed(stream, key)));
}

static void load_g1_attention(Repformer *layer, const Scope *scope) {
    Stream *stream = scope_stream(scope);
    const int width = layer->shape->g1, depth = layer->shape->g1_depth;
    const int heads = layer->shape->g1_heads;
    HostMatrix query = matrix_of(scope, "loc_attn.mapq", width, depth * heads);
    HostMatrix key_value = matrix_of(scope, "loc_attn.mapkv", width, (depth + width) * heads);
    HostLayer head_map = host_layer_load(scope, "loc_attn.head_map", width * heads, width, true);
    HostMatrix queries = {0}, outputs = {0};
    for (int head = 0; head < heads; head++) {
        queries =
            fold_query(stream, queries, host_matrix_columns(stream, query, head, depth, heads),
                       host_matrix_columns(stream, key_value, head, depth, heads));
        HostMatrix value =
            host_matrix_columns(stream, key_value, depth * heads + head, width, heads);
        HostMatrix own = host_matrix_rows(stream, head_map.matrix, head * width, width, 1);
        outputs = host_matrix_below(stream, outputs, host_matrix_product(stream, value, own));
    }
    layer->g1_query = layer_upload(scope, (HostLayer){.matrix = queries});
    layer->g1_output = layer_upload(scope, (HostLayer){.matrix = outputs, .bias = head_map.bias});
}

static void load_g2_output(Repformer *layer, const Scope *scope) {
    Stream *stream = scope_stream(scope);
    const int width = layer->shape->g2, heads = layer->shape->g2_heads;
    HostMatrix value = matrix_of(scope, "attn2_mh_apply.mapv", width, width * heads);
    HostLayer head_map =
        host_layer_load(scope, "attn2_mh_apply.head_map", width * heads, width, true);
    HostMatrix outputs = {0};
    for (int head = 0; head < heads; head++)
        outputs = host_matrix_below(
            stream, outputs,
            host_matrix_product(stream, host_matrix_columns(stream, value, head, width, heads),
                                host_matrix_rows(stream, head_map.matrix, head, width, heads)));
    layer->g2_output = layer_upload(scope, (HostLayer){.matrix = outputs, .bias = head_map.bias});
    layer->g2_norm = layer_norm_load(scope, "attn2_lm", width, layer->shape->norm_epsilon);
}

static void load_g2_attention(Repformer *layer, const Scope *scope) {
    Stream *stream = scope_stream(scope);
    const RepformerShape *shape = layer->shape;
    const int depth = shape->g2_depth, heads = shape->g2_heads;
    HostMatrix both = matrix_of(scope, "attn2g_map.mapqk", shape->g2, 2 * depth * heads);
    HostMatrix queries = {0};
    for (int head = 0; head < heads; head++)
        queries =
            fold_query(stream, queries, host_matrix_columns(stream, both, head, depth, 2 * heads),
                       host_matrix_columns(stream, both, heads + head, depth, 2 * heads));
    layer->g2_query = layer_upload(scope, (HostLayer){.matrix = queries});
    if (shape->g2_attention)
        load_g2_output(layer, scope);
    if (!shape->h2_update)
        return;
    HostMatrix shares = matrix_of(scope, "attn2_ev_apply.head_map", heads, 1);
    HostMatrix outputs = {0};
    for (int head = 0; head < heads && !stream->failed; head++)
        outputs = host_matrix_below(
            stream, outputs,
            host_matrix_scaled(stream, host_matrix_identity(stream, 3), shares.data[head]));
    layer->h2_output = layer_upload(scope, (HostLayer){.matrix = outputs});
    layer->h2_updates = updates_load(scope, shape->style, "h2_residual", 1, 3, 1);
}

Repformer repformer_load(const Scope *scope, const RepformerShape *shape, bool last) {
    const Activation none = {0};
    const int g1 = shape->g1, g2 = shape->g2;
    Repformer layer = {.shape = shape, .last = last};
    layer.mix = layer_load(scope, "linear1", mix_columns(shape).width, g1, true, shape->activation);
    if (shape->g1_out_mlp)
        layer.g1_self = layer_load(scope, "g1_self_mlp", g1, g1, true, shape->activation);
    if (shape->convolution)
        layer.convolution = shape->g1_out_conv
                                ? layer_load(scope, "proj_g1g2", g2, g1, false, none)
                                : layer_load(scope, "proj_g1g2", g1, g2, false, none);
    if (shape->g1_attention)
        load_g1_attention(&layer, scope);
    int count =
        1 + shape->g1_out_mlp + (shape->convolution && shape->g1_out_conv) + shape->g1_attention;
    layer.g1_updates = updates_load(scope, shape->style, "g1_residual", count, g1, g1);
    if (last)
        return layer;

    layer.g2_self = layer_load(scope, "linear2", g2, g2, true, shape->activation);
    if (shape->g1g1)
        layer.g1g1 = layer_load(scope, "proj_g1g1g2", g1, g2, false, none);
    if (shape->g2_attention || shape->h2_update)
        load_g2_attention(&layer, scope);
    layer.g2_updates = updates_load(scope, shape->style, "g2_residual",
                                    1 + shape->g1g1 + shape->g2_attention, g2, g2);
    return layer;
}

void repformer_scale(const RepformerShape *shape, Stream *stream, MemoryPool *pool,
                     RepformerEdges *edges) {
    int centres = edges->graph.segments.count;
    double *scales = stream_host(stream, NULL, 2 * (size_t)centres, sizeof *scales);
    for (size_t i = 0; scales && i < (size_t)centres; i++) {
        double count = shape->smooth ? shape->slots : graph_degree(&edges->graph, (int)i);
        double guard = shape->smooth ? 0 : 1e-4; // DeePMD-kit's, for an atom without neighbours
        scales[2 * i] = 1 / (guard + count);
        scales[2 * i + 1] = 1 / (guard + (shape->use_sqrt_nnei ? sqrt(count) : count));
    }
    Matrix both = stream_upload_matrix(stream, pool, scales, centres, 2);
    edges->convolution_scale = matrix_columns(both, 0, 1);
    edges->moment_scale = matrix_columns(both, 1, 1);
    const bool attends = shape->g1_attention || shape->g2_attention || shape->h2_update;
    edges->occupancies = shape->smooth && attends
                             ? slot_occupancies(stream, pool, &edges->graph, shape->slots)
                             : (Matrix){0};
}

// One layer on one block. The matrices after `g1` have a row for each centre, and slices fill them.
typedef struct {
    const Repformer *layer;
    const RepformerEdges *edges;
    Matrix all_g1, g1;
    Matrix queries, convolved, g2_moments, g1_moments, attended;
} RepformerRun;

static Matrix switches_of(const RepformerShape *shape, const Graph *slice) {
    return graph_columns(slice, shape->smooth ? EDGE_SWITCH : EDGE_REAL, 1);
}

static Attention attention_over(const RepformerRun *run, const Graph *slice, Matrix features,
                                int heads, int depth) {
    const RepformerShape *shape = run->layer->shape;
    const Matrix occupancies = run->edges->occupancies;
    return (Attention){.segments = slice->segments,
                       .owner = slice->centre,
                       .owner_base = slice->start,
                       .keys = features,
                       .values = features,
                       .switches = switches_of(shape, slice),
                       .occupancies =
                           occupancies.data ? slice_edges(slice, occupancies) : occupancies,
                       .heads = heads,
                       .slots = shape->slots,
                       .scale = 1 / sqrtf((float)depth),
                       .out_scale = 1,
                       .smooth = shape->smooth};
}

// What g1's updates need from the slice's edges: conv, both M, and attention.
static void sum_over_edges(const RepformerRun *run, Stream *stream, const Graph *slice) {
    const Repformer *layer = run->layer;
    const RepformerShape *shape = layer->shape;
    Matrix g2 = slice_edges(slice, run->edges->g2);
    IndexedRows neighbors = rows_indexed(run->all_g1, slice->neighbor, 0);
    Matrix copied = {0};
    if (shape->g1_attention || (shape->convolution && !shape->g1_out_conv)) {
        copied = stream_matrix(stream, NULL, slice->edges, shape->g1);
        run_copy(stream, neighbors, copied);
    }
    if (shape->convolution) {
        bool apart = shape->g1_out_conv;
        run_segment_sum(
            stream,
            &(SegmentSum){.segments = slice->segments,
                          .values = apart ? neighbors : rows_of(g2),
                          .factor = layer_apply(stream, &layer->convolution, apart ? g2 : copied),
                          .weights = switches_of(shape, slice),
                          .segment_scale = slice_centres(slice, run->edges->convolution_scale),
                          .scale = 1,
                          .out = slice_centres(slice, run->convolved)});
    }
    for (int from_atoms = 0; from_atoms < 2; from_atoms++)
        run_segment_sum(
            stream, &(SegmentSum){.segments = slice->segments,
                                  .values = from_atoms ? neighbors : rows_of(g2),
                                  .weights = slice_edges(slice, run->edges->h2),
                                  .row_scale = switches_of(shape, slice),
                                  .segment_scale = slice_centres(slice, run->edges->moment_scale),
                                  .scale = 1,
                                  .out = slice_centres(slice, from_atoms ? run->g1_moments
                                                                         : run->g2_moments)});
    if (shape->g1_attention) {
        Attention attention = attention_over(run, slice, copied, shape->g1_heads, shape->g1_depth);
        attention.one_query = true;
        attention.queries = slice_centres(slice, run->queries);
        attention.out = slice_centres(slice, run->attended);
        run_attention(stream, &attention);
    }
}

static Matrix attend_to(Stream *stream, Attention *attention, Matrix values) {
    attention->values = values;
    attention->out = stream_matrix(stream, NULL, values.rows, attention->heads * values.columns);
    run_attention(stream, attention);
    return attention->out;
}

// h2 and g2. Attention comes first, since it reads the old values of both.
static void update_edges(const RepformerRun *run, Stream *stream, const Graph *slice) {
    const Repformer *layer = run->layer;
    const RepformerShape *shape = layer->shape;
    Matrix g2 = slice_edges(slice, run->edges->g2), h2 = slice_edges(slice, run->edges->h2);
    Matrix attended = {0};
    if (shape->g2_attention || shape->h2_update) {
        Attention attention = attention_over(run, slice, g2, shape->g2_heads, shape->g2_depth);
        attention.queries = layer_apply(stream, &layer->g2_query, g2);
        attention.directions = h2;
        attention.gated = shape->gated;
        attention.out_scale = 1 / sqrtf(3);
        if (shape->g2_attention) {
            attended = layer_apply(stream, &layer->g2_output, attend_to(stream, &attention, g2));
            layer_norm_run(stream, &layer->g2_norm, attended, attended);
        }
        UpdateSum h2_sum = update_sum(&layer->h2_updates, h2, h2);
        if (shape->h2_update)
            update_with_layer(stream, &h2_sum, &layer->h2_output,
                              attend_to(stream, &attention, h2));
    }
    UpdateSum sum = update_sum(&layer->g2_updates, g2, g2);
    update_with_layer(stream, &sum, &layer->g2_self, g2);
    if (shape->g1g1) {
        Matrix product = stream_matrix(stream, NULL, slice->edges, shape->g1);
        run_dense(stream, &(Dense){.addends = {rows_indexed(run->g1, slice->centre, 0)},
                                   .factor = rows_indexed(run->all_g1, slice->neighbor, 0),
                                   .row_scale = switches_of(shape, slice),
                                   .out = rows_of(product)});
        update_with_layer(stream, &sum, &layer->g1g1, product);
    }
    if (shape->g2_attention)
        update_with_rows(stream, &sum, attended);
}

void repformer_run(const Repformer *layer, Stream *stream, const RepformerEdges *edges,
                   Matrix all_g1, Matrix g1, Matrix out) {
    const RepformerShape *shape = layer->shape;
    MixColumns at = mix_columns(shape);
    Matrix mixed = stream_matrix(stream, NULL, g1.rows, at.width);
    RepformerRun run = {
        .layer = layer,
        .edges = edges,
        .all_g1 = all_g1,
        .g1 = g1,
        .queries = layer_apply(stream, &layer->g1_query, g1),
        .convolved = shape->g1_out_conv ? stream_matrix(stream, NULL, g1.rows, shape->g1)
                                        : matrix_columns(mixed, at.convolution, shape->g2),
        .g2_moments = stream_matrix(stream, NULL, g1.rows, shape->grrg ? 3 * shape->g2 : 0),
        .g1_moments = stream_matrix(stream, NULL, g1.rows, shape->drrd ? 3 * shape->g1 : 0),
        .attended = stream_matrix(stream, NULL, g1.rows, layer->g1_query.weights.outputs)};
    // For each edge: two rows as wide as g1; and as wide as g2, a query and a result for each head,
    // and two more.
    int floats = 2 * shape->g1 + 2 * (shape->g2_heads + 1) * shape->g2;
    for (SliceIterator s = {.graph = &edges->graph, .edge_floats = floats};
         next_slice(stream, &s);) {
        sum_over_edges(&run, stream, &s.slice);
        if (!layer->last)
            update_edges(&run, stream, &s.slice);
    }

    run_copy(stream, rows_of(g1), matrix_columns(mixed, 0, at.convolution));
    symmetrize(stream, run.g2_moments, shape->axes,
               matrix_columns(mixed, at.grrg, at.drrd - at.grrg));
    symmetrize(stream, run.g1_moments, shape->axes,
               matrix_columns(mixed, at.drrd, at.width - at.drrd));
    UpdateSum sum = update_sum(&layer->g1_updates, g1, out);
    if (shape->g1_out_mlp)
        update_with_layer(stream, &sum, &layer->g1_self, g1);
    if (shape->convolution && shape->g1_out_conv)
        update_with_rows(stream, &sum, run.convolved);
    update_with_layer(stream, &sum, &layer->mix, mixed);
    if (shape->g1_attention)
        update_with_layer(stream, &sum, &layer->g1_output, run.attended);
}
