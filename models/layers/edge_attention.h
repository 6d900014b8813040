// DPA-1's layers of attention among the neighbours of an atom.
#pragma once

#include "kernels/neighbors/graph.h"
#include "models/layers/layers.h"

typedef struct {
    int layers, width;
    bool normalize, with_directions;
    double scale, norm_epsilon;
    float least_length; // that a vector is divided by to make it a unit vector
} AttentionSpec;

typedef struct {
    AttentionSpec spec;
    int slots;
    bool smooth;
    struct AttentionLayer *layers;
} EdgeAttention;

// For features of `width` columns. The result lives in the loader's store.
EdgeAttention edge_attention_load(const Scope *scope, const AttentionSpec *spec, int width,
                                  int slots, bool smooth);

// Updates `features`, which has a row for each edge of the slice.
void edge_attention_run(const EdgeAttention *self, Stream *stream, const Graph *slice,
                        Matrix features);
