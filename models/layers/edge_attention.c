#include "models/layers/edge_attention.h"

#include "base/util.h"

// Attention sees only lengths and dot products, so queries and keys may be rotated together, and
// values with the layer that reads them. The rotation chosen makes the weights of keys and values
// triangular, which halves their cost, and leaves them no wider than the features and the bias.
typedef struct AttentionLayer {
    Layer query, key, value, out;
    LayerNorm norm;
} AttentionLayer;

// The matrix is all of `values` but the last row, which is the bias.
static Layer upload(const Scope *scope, HostMatrix values) {
    Stream *stream = scope_stream(scope);
    return layer_upload(
        scope, (HostLayer){.matrix = host_matrix_rows(stream, values, 0, values.rows - 1, 1),
                           .bias = host_matrix_rows(stream, values, values.rows - 1, 1, 1)});
}

static AttentionLayer load_layer(const Scope *scope, const AttentionSpec *spec, int width) {
    Stream *stream = scope_stream(scope);
    // `rows` counts the bias. `narrow` is as many columns, rounded up to whole vectors.
    const int wide = spec->width, rows = width + 1, narrow = MIN(wide, ROUND_UP(rows, 8));
    HostLayer in = host_layer_load(scope, "attention_layer.in_proj", width, 3 * wide, true);
    HostLayer out = host_layer_load(scope, "attention_layer.out_proj", wide, width, true);
    HostMatrix all = host_matrix_below(stream, in.matrix, in.bias);
    HostMatrix keys_queries =
        host_matrix_below(stream, host_matrix_columns(stream, all, wide, wide, 1),
                          host_matrix_columns(stream, all, 0, wide, 1));
    HostMatrix values_out =
        host_matrix_below(stream, host_matrix_columns(stream, all, 2 * wide, wide, 1),
                          host_matrix_transposed(stream, out.matrix));
    keys_queries = host_matrix_rotated(stream, keys_queries, rows);
    values_out =
        host_matrix_columns(stream, host_matrix_rotated(stream, values_out, rows), 0, narrow, 1);
    HostMatrix keys = host_matrix_columns(
        stream, host_matrix_rows(stream, keys_queries, 0, rows, 1), 0, narrow, 1);
    HostMatrix queries = host_matrix_rows(stream, keys_queries, rows, rows, 1);
    out.matrix =
        host_matrix_transposed(stream, host_matrix_rows(stream, values_out, rows, width, 1));
    return (AttentionLayer){
        // The columns beyond the keys' add only to a query's length.
        .query = upload(
            scope, host_matrix_columns(stream, queries, 0, spec->normalize ? wide : narrow, 1)),
        .key = upload(scope, keys),
        .value = upload(scope, host_matrix_rows(stream, values_out, 0, rows, 1)),
        .out = layer_upload(scope, out),
        .norm = layer_norm_load(scope, "attn_layer_norm", width, spec->norm_epsilon)};
}

EdgeAttention edge_attention_load(const Scope *scope, const AttentionSpec *spec, int width,
                                  int slots, bool smooth) {
    EdgeAttention self = {.spec = *spec,
                          .slots = slots,
                          .smooth = smooth,
                          .layers = scope_keep(scope, spec->layers, sizeof *self.layers)};
    for (int i = 0; i < spec->layers && !scope_failed(scope); i++) {
        PoolMark mark = stream_mark(scope_stream(scope));
        Scope module = scope_module(scope, "dpa1_attention.attention_layers.%d", i);
        self.layers[i] = load_layer(&module, spec, width);
        stream_rewind(scope_stream(scope), mark);
    }
    return self;
}

static Matrix inverse_lengths(const AttentionSpec *spec, Stream *stream, Matrix rows) {
    Matrix out = stream_matrix(stream, NULL, rows.rows, 1);
    run_normalize(stream, &(Normalize){.in = rows, .epsilon = spec->least_length, .out = out});
    return out;
}

static Matrix project(const AttentionSpec *spec, Stream *stream, const Layer *layer,
                      Matrix features, Matrix *scales) {
    Matrix out = layer_apply(stream, layer, features);
    if (spec->normalize)
        *scales = inverse_lengths(spec, stream, out);
    return out;
}

void edge_attention_run(const EdgeAttention *self, Stream *stream, const Graph *slice,
                        Matrix features) {
    const AttentionSpec *spec = &self->spec;
    Attention attention = {.segments = slice->segments,
                           .owner = slice->centre,
                           .owner_base = slice->start,
                           .switches =
                               graph_columns(slice, self->smooth ? EDGE_SWITCH : EDGE_REAL, 1),
                           .heads = 1,
                           .slots = self->slots,
                           .scale = (float)spec->scale,
                           .out_scale = 1,
                           .smooth = self->smooth};
    if (spec->with_directions) {
        attention.directions = stream_matrix(stream, NULL, slice->edges, 3);
        Matrix angular = graph_columns(slice, EDGE_ANGULAR, 3);
        run_dense(stream, &(Dense){.addends = {rows_of(angular)},
                                   .row_scale = inverse_lengths(spec, stream, angular),
                                   .out = rows_of(attention.directions)});
    }
    for (const AttentionLayer *layer = self->layers; layer < self->layers + spec->layers; layer++) {
        PoolMark mark = stream_mark(stream);
        attention.queries = project(spec, stream, &layer->query, features, &attention.query_scales);
        attention.keys = project(spec, stream, &layer->key, features, &attention.key_scales);
        attention.values = project(spec, stream, &layer->value, features, &attention.value_scales);
        attention.queries.columns = attention.keys.columns;
        attention.out = stream_matrix(stream, NULL, slice->edges, attention.values.columns);
        run_attention(stream, &attention);
        Dense update = layer_dense(&layer->out, attention.out, features);
        update.residual = features;
        run_dense(stream, &update);
        layer_norm_run(stream, &layer->norm, features, features);
        stream_rewind(stream, mark);
    }
}
