// One layer of DPA-2. Its names follow the paper: g1 describes atoms, g2 edges, and h2 is the
// edges' directions.
#pragma once

#include "kernels/neighbors/graph.h"
#include "models/layers/updates.h"

typedef struct {
    int g1, g2, axes, slots;
    bool convolution, grrg, drrd, g1_attention; // the updates of g1
    bool g1g1, g2_attention, h2_update;         // of g2 and h2
    bool convolution_apart, self_apart;         // they bypass the layer that mixes the others
    bool smooth, gated, root_of_count;
    int g1_depth, g1_heads, g2_depth, g2_heads;
    double norm_epsilon;
    Activation activation;
    UpdateStyle style;
} RepformerShape;

typedef struct {
    const RepformerShape *shape;
    bool last; // and so leaves the edges alone
    Layer self, convolution, mix, g1_query, g1_answer;
    Layer g2_self, g1g1, g2_query, g2_answer, h2_answer;
    LayerNorm g2_norm;
    Updates g1_updates, g2_updates, h2_updates;
} Repformer;

// What a block keeps from layer to layer.
typedef struct {
    Graph graph;
    Matrix g2, h2;
    Matrix convolution_scale, moment_scale; // for each centre
} RepformerEdges;

// Reads all but `slots` and `smooth`.
RepformerShape repformer_shape(const Scope *scope);
Repformer repformer_load(const Scope *scope, const RepformerShape *shape, bool last);

// Fills in the scales from the graph.
void repformer_scale(const RepformerShape *shape, Stream *stream, MemoryPool *pool,
                     RepformerEdges *edges);

// `all_g1` has a row for each atom of the pass; `g1` and `out` for each centre.
void repformer_run(const Repformer *layer, Stream *stream, const RepformerEdges *edges,
                   Matrix all_g1, Matrix g1, Matrix out);
