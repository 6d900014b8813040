#include "models/descriptors/three_body.h"

const Integers THREE_BODY_WIDTHS = {.count = 3, .values = (const int[]){2, 4, 8}};

typedef struct {
    Descriptor base;
    Environment environment;
    Embedding *embedding;
    bool smooth;
} ThreeBody;

static void run_stage(const Descriptor *descriptor, void *state, Stream *stream, AtomBlock *block,
                      int stage, Matrix out) {
    const ThreeBody *self = (const ThreeBody *)descriptor;
    (void)state, (void)stage;
    Graph graph = environment_graph(&self->environment, stream, NULL, block);
    float slots = (float)self->environment.rule.slots;
    bool unordered = embedding_tabulates(self->embedding, block->pass);
    int floats =
        (embedding_floats(self->embedding, block->pass) + PAIR_FLOATS) / (unordered ? 2 : 1);
    for (SliceIterator s = {.graph = &graph, .paired = &graph, .pair_floats = floats};
         next_slice(stream, &s);) {
        Pairs pairs = graph_pairs(stream, &s.slice, EDGE_ANGULAR, unordered);
        DeferredRows embedded =
            embed_pairs(self->embedding, stream, block->pass, &pairs, self->smooth);
        deferred_sum(
            stream, &embedded,
            (SegmentSum){.segments = {.first = pairs.first_pair, .count = s.slice.segments.count},
                         .weights = pairs.weighted_dots,
                         .scale = descriptor->type_slots ? 1 : 1 / slots / slots,
                         .out = slice_centres(&s.slice, out)});
    }
}

static void *start_pass(Descriptor *descriptor, Stream *stream, const Pass *pass) {
    embedding_prepare(((ThreeBody *)descriptor)->embedding, stream, pass);
    return NULL;
}

Descriptor *three_body_load(const Scope *scope, const ThreeBodySpec *spec) {
    ThreeBody *self = scope_keep(scope, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (ThreeBody){.base = {.stages = 1, .start_pass = start_pass, .run_stage = run_stage},
                        .smooth = spec->smooth};
    environment_load(&self->environment, scope, &spec->environment);
    descriptor_use_environment(&self->base, &self->environment);

    EmbeddingSpec embedding = spec->embedding;
    embedding.key = KEY_ANGLE;
    embedding.type_slots = self->environment.type_slots;
    embedding.high = self->environment.high_angular * self->environment.high_angular;
    embedding.low = -embedding.high;
    self->embedding = embedding_load(scope, &embedding);
    if (!self->embedding)
        return NULL;
    self->base.width = embedding_width(self->embedding);
    return &self->base;
}
