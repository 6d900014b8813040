#include "models/edge_attention.h"

#include "base/util.h"

// Attention sees only lengths and dot products, so queries and keys may be rotated together, and
// values with the layer that reads them. The rotation chosen makes the weights of keys and values
// triangular, which halves their cost, and leaves them no wider than the features and the bias.
typedef struct AttentionLayer {
    Layer query, key, value, out;
    LayerNorm norm;
} AttentionLayer;

// The matrix is all of `values` but the last row, which is the bias.
static Layer upload(const Scope *scope, Values values) {
    Lane *lane = scope_lane(scope);
    return layer_upload(scope,
                        (HostLayer){.matrix = values_rows(lane, values, 0, values.rows - 1, 1),
                                    .bias = values_rows(lane, values, values.rows - 1, 1, 1)});
}

static AttentionLayer load_layer(const Scope *scope, const AttentionSpec *spec, int width) {
    Lane *lane = scope_lane(scope);
    const int wide = spec->width, rows = width + 1, narrow = MIN(wide, ROUND_UP(rows, 8));
    HostLayer in = host_layer_load(scope, "attention_layer.in_proj", width, 3 * wide, true);
    HostLayer out = host_layer_load(scope, "attention_layer.out_proj", wide, width, true);
    Values all = values_below(lane, in.matrix, in.bias);
    Values keys_queries = values_below(lane, values_columns(lane, all, wide, wide, 1),
                                       values_columns(lane, all, 0, wide, 1));
    Values values_out = values_below(lane, values_columns(lane, all, 2 * wide, wide, 1),
                                     values_transposed(lane, out.matrix));
    keys_queries = values_rotated(lane, keys_queries, rows);
    values_out = values_columns(lane, values_rotated(lane, values_out, rows), 0, narrow, 1);
    Values keys = values_columns(lane, values_rows(lane, keys_queries, 0, rows, 1), 0, narrow, 1);
    Values queries = values_rows(lane, keys_queries, rows, rows, 1);
    out.matrix = values_transposed(lane, values_rows(lane, values_out, rows, width, 1));
    return (AttentionLayer){
        // The columns beyond the keys' add only to a query's length.
        .query =
            upload(scope, values_columns(lane, queries, 0, spec->normalize ? wide : narrow, 1)),
        .key = upload(scope, keys),
        .value = upload(scope, values_rows(lane, values_out, 0, rows, 1)),
        .out = layer_upload(scope, out),
        .norm = layer_norm_load(scope, "attn_layer_norm", width, spec->norm_epsilon)};
}

EdgeAttention edge_attention_load(const Scope *scope, const AttentionSpec *spec, int width,
                                  int slots, bool smooth) {
    EdgeAttention self = {*spec, slots, smooth,
                          scope_keep(scope, spec->layers, sizeof *self.layers)};
    for (int i = 0; i < spec->layers && !scope_failed(scope); i++) {
        StoreMark mark = lane_mark(scope_lane(scope));
        Scope module = scope_module(scope, "dpa1_attention.attention_layers.%d", i);
        self.layers[i] = load_layer(&module, spec, width);
        lane_rewind(scope_lane(scope), mark);
    }
    return self;
}

static Matrix inverse_lengths(const AttentionSpec *spec, Lane *lane, Matrix rows) {
    Matrix out = lane_matrix(lane, NULL, rows.rows, 1);
    run_normalize(lane, &(Normalize){.in = rows, .epsilon = spec->least_length, .out = out});
    return out;
}

static Matrix project(const AttentionSpec *spec, Lane *lane, const Layer *layer, Matrix features,
                      Matrix *scales) {
    Matrix out = layer_apply(lane, layer, features);
    if (spec->normalize)
        *scales = inverse_lengths(spec, lane, out);
    return out;
}

void edge_attention_run(const EdgeAttention *self, Lane *lane, const Graph *slice,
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
        attention.directions = lane_matrix(lane, NULL, slice->edges, 3);
        Matrix angular = graph_columns(slice, EDGE_ANGULAR, 3);
        run_dense(lane, &(Dense){.addends = {rows_of(angular)},
                                 .row_scale = inverse_lengths(spec, lane, angular),
                                 .out = rows_of(attention.directions)});
    }
    for (const AttentionLayer *layer = self->layers; layer < self->layers + spec->layers; layer++) {
        StoreMark mark = lane_mark(lane);
        attention.queries = project(spec, lane, &layer->query, features, &attention.query_scales);
        attention.keys = project(spec, lane, &layer->key, features, &attention.key_scales);
        attention.values = project(spec, lane, &layer->value, features, &attention.value_scales);
        attention.queries.columns = attention.keys.columns;
        attention.out = lane_matrix(lane, NULL, slice->edges, attention.values.columns);
        run_attention(lane, &attention);
        Dense update = layer_dense(&layer->out, attention.out, features);
        update.residual = features;
        run_dense(lane, &update);
        layer_norm_run(lane, &layer->norm, features, features);
        lane_rewind(lane, mark);
    }
}
