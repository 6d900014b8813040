#include "models/two_body.h"

#include "base/util.h"

const Integers TWO_BODY_WIDTHS = {3, (const int[]){25, 50, 100}};

typedef struct {
    Layer in, out;
    LayerNorm norm;
} AttentionLayer;

typedef struct {
    Descriptor base;
    Environment environment;
    Embedding *embedding;
    int axes; // 0 for a mean over the slots
    bool smooth;
    AttentionSpec attention;
    AttentionLayer *layers;
} TwoBody;

static void make_unit(const AttentionSpec *spec, Lane *lane, Matrix in, Matrix out) {
    run_normalize(lane, &(Normalize){.in = in, .epsilon = spec->least_length, .out = out});
}

static void attend(const TwoBody *self, Lane *lane, const Graph *slice, Matrix features) {
    const AttentionSpec *spec = &self->attention;
    Matrix projected = lane_matrix(lane, NULL, slice->edges, 3 * spec->width);
    Attention attention = {.segments = slice->segments,
                           .owner = slice->centre,
                           .owner_base = slice->start,
                           .queries = matrix_columns(projected, 0, spec->width),
                           .keys = matrix_columns(projected, spec->width, spec->width),
                           .values = matrix_columns(projected, 2 * spec->width, spec->width),
                           .switches =
                               graph_columns(slice, self->smooth ? EDGE_SWITCH : EDGE_REAL, 1),
                           .heads = 1,
                           .slots = self->environment.rule.slots,
                           .scale = (float)spec->scale,
                           .out_scale = 1,
                           .smooth = self->smooth,
                           .out = lane_matrix(lane, NULL, slice->edges, spec->width)};
    if (spec->with_directions) {
        attention.directions = lane_matrix(lane, NULL, slice->edges, 3);
        make_unit(spec, lane, graph_columns(slice, EDGE_ANGULAR, 3), attention.directions);
    }
    for (const AttentionLayer *layer = self->layers; layer < self->layers + spec->layers; layer++) {
        layer_run(lane, &layer->in, features, projected);
        for (int part = 0; spec->normalize && part < 3; part++) {
            Matrix columns = matrix_columns(projected, part * spec->width, spec->width);
            make_unit(spec, lane, columns, columns);
        }
        run_attention(lane, &attention);
        Dense update = layer_dense(&layer->out, attention.out, features);
        update.residual = features;
        run_dense(lane, &update);
        layer_norm_run(lane, &layer->norm, features, features);
    }
}

static void run(const Descriptor *descriptor, void *state, Lane *lane, Block *block, int stage,
                Matrix out) {
    const TwoBody *self = (const TwoBody *)descriptor;
    (void)state, (void)stage;
    Graph graph = environment_graph(&self->environment, lane, NULL, block);
    Matrix moments =
        self->axes ? lane_matrix(lane, NULL, block->atoms, 4 * embedding_width(self->embedding))
                   : out;
    int floats = embedding_floats(self->embedding, block->pass) +
                 (self->attention.layers ? 4 * self->attention.width : 0);
    for (Slicer s = {.graph = &graph, .edge_floats = floats}; next_slice(lane, &s);) {
        const Graph *slice = &s.slice;
        Embedded embedded = embed_edges(self->embedding, lane, block->pass, slice, self->smooth);
        SegmentSum sum = {.segments = slice->segments,
                          .weights = self->axes ? graph_columns(slice, EDGE_MOMENT, 4)
                                                : graph_columns(slice, EDGE_COUNT, 1),
                          .scale = (self->axes ? 1.0F : 0.2F) / (float)self->environment.rule.slots,
                          .out = slice_centres(slice, moments)};
        if (self->attention.layers) {
            sum.values = rows_of(embedded_rows(lane, embedded));
            attend(self, lane, slice, sum.values.matrix);
            run_segment_sum(lane, &sum);
        } else {
            embedded_sum(lane, &embedded, sum);
        }
    }
    if (self->axes)
        run_gram(lane, &(Gram){moments, 4, self->axes, 1, out});
}

static void *begin(Descriptor *descriptor, Lane *lane, const Pass *pass) {
    embedding_prepare(((TwoBody *)descriptor)->embedding, lane, pass);
    return NULL;
}

static void load_attention(TwoBody *self, const Scope *scope, int width) {
    const AttentionSpec *spec = &self->attention;
    const Activation none = {0};
    self->layers = scope_keep(scope, spec->layers, sizeof *self->layers);
    for (int i = 0; i < spec->layers && !scope_failed(scope); i++) {
        Scope module = scope_module(scope, "dpa1_attention.attention_layers.%d", i);
        self->layers[i] = (AttentionLayer){
            layer_load(&module, "attention_layer.in_proj", width, 3 * spec->width, true, none),
            layer_load(&module, "attention_layer.out_proj", spec->width, width, true, none),
            layer_norm_load(&module, "attn_layer_norm", width, spec->norm_epsilon)};
    }
}

Descriptor *two_body_load(const Scope *scope, const TwoBodySpec *spec) {
    TwoBody *self = scope_keep(scope, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (TwoBody){.base = {.stages = 1, .begin = begin, .run = run},
                      .smooth = spec->smooth,
                      .attention = spec->attention};
    Environment *environment = &self->environment;
    environment_load(environment, scope, &spec->environment, &spec->surroundings);
    environment_describe(environment, &self->base);
    bool radial = spec->environment.components == 1;
    environment->rule.with_empty = environment->has_mean || radial;

    EmbeddingSpec embedding = spec->embedding;
    embedding.low = environment->low_radial;
    embedding.high = environment->high_radial;
    self->embedding = embedding_load(scope, &embedding);
    if (!self->embedding)
        return NULL;
    int width = embedding_width(self->embedding);
    load_attention(self, scope, width);
    self->axes = radial ? 0 : setting_integer(scope, "axis_neuron", 16, 1, width);
    self->base.width = width * MAX(self->axes, 1);

    // Gram makes the transpose of DeePMD-kit's matrix, which has longer rows to vectorise.
    int *order = scope_keep(scope, self->base.width, sizeof *order);
    for (int i = 0; order && i < self->base.width; i++)
        order[i] = i % width * MAX(self->axes, 1) + i / width;
    self->base.order = order;
    return scope_failed(scope) ? NULL : &self->base;
}
