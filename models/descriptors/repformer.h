// One layer of DPA-2. repformer.c gives its equations. As in the paper, g1 describes atoms, g2
// edges, and h2 is a vector for each edge that turns with the frame.
#pragma once

#include "kernels/neighbors/graph.h"
#include "models/layers/updates.h"

typedef struct {
    int g1, g2;                                 // widths
    int axes, slots;                            // axis_neuron and nsel
    bool convolution, grrg, drrd, g1_attention; // the updates of g1
    bool g1g1, g2_attention, h2_update;         // of g2 and h2
    bool g1_out_conv, g1_out_mlp; // they are updates of their own, not inputs of `mix`
    bool smooth, gated, use_sqrt_nnei;
    int g1_depth, g1_heads, g2_depth, g2_heads; // of attention; a depth is one head's width of keys
    double norm_epsilon;
    Activation activation;
    UpdateStyle style;
} RepformerShape;

typedef struct {
    const RepformerShape *shape;
    bool last; // then g2 and h2 are not updated, since nothing would read them
    Layer g1_self, convolution, mix, g1_query, g1_output;
    Layer g2_self, g1g1, g2_query, g2_output, h2_output;
    LayerNorm g2_norm;
    Updates g1_updates, g2_updates, h2_updates;
} Repformer;

// What a block keeps from layer to layer.
typedef struct {
    Graph graph;
    Matrix g2, h2;
    Matrix convolution_scale, moment_scale; // for each centre
    Matrix occupancies; // for each edge; absent unless a centre has more edges than nsel
} RepformerEdges;

// Reads all but `slots` and `smooth`.
RepformerShape repformer_shape(const Scope *scope);
Repformer repformer_load(const Scope *scope, const RepformerShape *shape, bool last);

// Fills in the scales and occupancies from the graph.
void repformer_scale(const RepformerShape *shape, Stream *stream, MemoryPool *pool,
                     RepformerEdges *edges);

// `all_g1` has a row for each atom of the pass; `g1` and `out` for each centre.
void repformer_run(const Repformer *layer, Stream *stream, const RepformerEdges *edges,
                   Matrix all_g1, Matrix g1, Matrix out);
