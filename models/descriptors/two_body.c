#include "models/descriptors/two_body.h"

#include "base/util.h"

const Integers TWO_BODY_WIDTHS = {3, (const int[]){25, 50, 100}};

typedef struct {
    Descriptor base;
    Environment environment;
    Embedding *embedding;
    int axes; // 0 for a mean over the slots
    bool smooth;
    EdgeAttention attention;
} TwoBody;

static void run(const Descriptor *descriptor, void *state, Stream *stream, Block *block, int stage,
                Matrix out) {
    const TwoBody *self = (const TwoBody *)descriptor;
    (void)state, (void)stage;
    Graph graph = environment_graph(&self->environment, stream, NULL, block);
    Matrix moments =
        self->axes ? stream_matrix(stream, NULL, block->atoms, 4 * embedding_width(self->embedding))
                   : out;
    const bool attends = self->attention.spec.layers > 0;
    int floats = embedding_floats(self->embedding, block->pass) +
                 (attends ? 4 * self->attention.spec.width : 0);
    for (SliceIterator s = {.graph = &graph, .edge_floats = floats}; next_slice(stream, &s);) {
        const Graph *slice = &s.slice;
        Embedded embedded = embed_edges(self->embedding, stream, block->pass, slice, self->smooth);
        SegmentSum sum = {.segments = slice->segments,
                          .weights = self->axes ? graph_columns(slice, EDGE_MOMENT, 4)
                                                : graph_columns(slice, EDGE_COUNT, 1),
                          .scale = (self->axes ? 1.0F : 0.2F) / (float)self->environment.rule.slots,
                          .out = slice_centres(slice, moments)};
        if (attends) {
            sum.values = rows_of(embedded_rows(stream, embedded));
            edge_attention_run(&self->attention, stream, slice, sum.values.matrix);
            run_segment_sum(stream, &sum);
        } else {
            embedded_sum(stream, &embedded, sum);
        }
    }
    if (self->axes)
        run_gram(stream, &(Gram){moments, 4, self->axes, 1, out, true});
}

static void *begin(Descriptor *descriptor, Stream *stream, const Pass *pass) {
    embedding_prepare(((TwoBody *)descriptor)->embedding, stream, pass);
    return NULL;
}

// Gram makes the transpose of DeePMD-kit's matrix, which has longer rows to vectorise, and only
// one half of its symmetric block.
static void place_features(Descriptor *base, const Scope *scope, int width, int axes) {
    base->width = gram_offset(width, axes - 1, true) + width;
    base->features = width * axes;
    int *places = scope_keep(scope, base->features, sizeof *places);
    for (int i = 0; places && i < base->features; i++)
        places[i] = gram_offset(width, MIN(i / axes, i % axes), true) + MAX(i / axes, i % axes);
    base->places = places;
}

Descriptor *two_body_load(const Scope *scope, const TwoBodySpec *spec) {
    TwoBody *self = scope_keep(scope, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (TwoBody){.base = {.stages = 1, .begin = begin, .run = run}, .smooth = spec->smooth};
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
    self->attention =
        edge_attention_load(scope, &spec->attention, width, environment->rule.slots, spec->smooth);
    self->axes = radial ? 0 : setting_integer(scope, "axis_neuron", 16, 1, width);
    self->base.width = width;
    if (!radial)
        place_features(&self->base, scope, width, self->axes);
    return scope_failed(scope) ? NULL : &self->base;
}
