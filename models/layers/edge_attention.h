// DPA-1's layers of attention among the neighbours of an atom (see descriptors/dpa1.c). With G_j
// the features of the edge to neighbour j, and u_j the unit vector along its EDGE_ANGULAR:
//
//   q, k, v = in_proj(G), each made a unit vector if `normalize`
//   w_jk = softmax over k of (scale q_j . k_k), times u_j . u_k if `with_directions`
//   G_j <- layer_norm(G_j + out_proj(sum over k of w_jk v_k))
//
// If `smooth`, w fades out with both switches; see Attention in kernels/operations.h.
#pragma once

#include "kernels/neighbors/graph.h"
#include "models/layers/layers.h"

typedef struct {
    int layers, width; // attn_layer and attn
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

// For features of `width` columns. The result lives in the loader's pool.
EdgeAttention edge_attention_load(const Scope *scope, const AttentionSpec *spec, int width,
                                  int slots, bool smooth);

// Updates `features`, which has a row for each edge of the slice.
void edge_attention_run(const EdgeAttention *self, Stream *stream, const Graph *slice,
                        Matrix features);
