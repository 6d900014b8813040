#include "models/descriptors/two_body.h"

#include "base/util.h"

enum { MOMENTS = 4 }; // the columns of R

#define RADIAL_SCALE 0.2F // DeePMD-kit's fixed factor on se_e2_r's mean

const Integers TWO_BODY_WIDTHS = {.count = 3, .values = (const int[]){25, 50, 100}};

typedef struct {
    Descriptor base;
    Environment environment;
    Embedding *embedding;
    int axes; // axis_neuron; 0 if the block is radial
    bool smooth;
    EdgeAttention attention;
} TwoBody;

static void run_stage(const Descriptor *descriptor, void *state, Stream *stream, AtomBlock *block,
                      int stage, Matrix out) {
    const TwoBody *self = (const TwoBody *)descriptor;
    (void)state, (void)stage;
    Graph graph = environment_graph(&self->environment, stream, NULL, block);
    Matrix moments = self->axes ? stream_matrix(stream, NULL, block->atoms,
                                                MOMENTS * embedding_width(self->embedding))
                                : out;
    const bool attends = self->attention.spec.layers > 0;
    // Attention holds the queries, the keys, the values and its result.
    int floats = embedding_floats(self->embedding, block->pass) +
                 (attends ? 4 * self->attention.spec.width : 0);
    for (SliceIterator s = {.graph = &graph, .edge_floats = floats}; next_slice(stream, &s);) {
        const Graph *slice = &s.slice;
        DeferredRows embedded =
            embed_edges(self->embedding, stream, block->pass, slice, self->smooth);
        SegmentSum sum = {.segments = slice->segments,
                          .weights = self->axes ? graph_columns(slice, EDGE_MOMENT, MOMENTS)
                                                : graph_columns(slice, EDGE_COUNT, 1),
                          .scale =
                              (self->axes ? 1.0F : RADIAL_SCALE) / (float)self->environment.sel,
                          .out = slice_centres(slice, moments)};
        if (attends) {
            sum.values = rows_of(deferred_rows(stream, embedded));
            edge_attention_run(&self->attention, stream, slice, sum.values.matrix);
            run_segment_sum(stream, &sum);
        } else {
            deferred_sum(stream, &embedded, sum);
        }
    }
    if (self->axes)
        run_gram(stream, &(Gram){.in = moments,
                                 .moments = MOMENTS,
                                 .axes = self->axes,
                                 .scale = 1,
                                 .out = out,
                                 .upper = true});
}

static void *start_pass(Descriptor *descriptor, Stream *stream, const Pass *pass) {
    embedding_prepare(((TwoBody *)descriptor)->embedding, stream, pass);
    return NULL;
}

// Gram makes the transpose of DeePMD-kit's matrix, which has longer rows to vectorise, and only
// one half of its symmetric block.
static void map_features(Descriptor *base, const Scope *scope, int width, int axes) {
    base->width = gram_offset(width, axes - 1, true) + width;
    base->features = width * axes;
    int *feature_columns = scope_keep(scope, base->features, sizeof *feature_columns);
    for (int i = 0; feature_columns && i < base->features; i++)
        feature_columns[i] =
            gram_offset(width, MIN(i / axes, i % axes), true) + MAX(i / axes, i % axes);
    base->feature_columns = feature_columns;
}

Descriptor *two_body_load(const Scope *scope, const TwoBodySpec *spec) {
    TwoBody *self = scope_keep(scope, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (TwoBody){.base = {.stages = 1, .start_pass = start_pass, .run_stage = run_stage},
                      .smooth = spec->smooth};
    Environment *environment = &self->environment;
    environment_load(environment, scope, &spec->environment);
    descriptor_use_environment(&self->base, environment);
    bool radial = spec->environment.block->radial;
    // An empty slot has R = -mean / stddev, so it adds to the moments only if there is a mean.
    environment->rule.with_empty = environment->has_slots && (environment->has_mean || radial);

    EmbeddingSpec embedding = spec->embedding;
    embedding.low = environment->low_radial;
    embedding.high = environment->high_radial;
    self->embedding = embedding_load(scope, &embedding);
    if (!self->embedding)
        return NULL;
    int width = embedding_width(self->embedding);
    self->attention =
        edge_attention_load(scope, &spec->attention, width,
                            environment->has_slots ? environment->sel : 0, spec->smooth);
    self->axes = radial ? 0 : setting_integer(scope, "axis_neuron", 16, 1, width);
    self->base.width = width;
    if (!radial)
        map_features(&self->base, scope, width, self->axes);
    return scope_failed(scope) ? NULL : &self->base;
}
