// The CPU's operations. Each is compiled once for each instruction set, under a name of its own.
#pragma once

#include "base/util.h"
#include "kernels/cpu/vector.h"
#include "kernels/stream.h"

#define cpu_product VARIANT(cpu_product)
#define cpu_activate VARIANT(cpu_activate)
#define cpu_transpose VARIANT(cpu_transpose)
#define cpu_choose_edges VARIANT(cpu_choose_edges)
#define cpu_write_edges VARIANT(cpu_write_edges)
#define cpu_pairs VARIANT(cpu_pairs)
#define cpu_dense VARIANT(cpu_dense)
#define cpu_lookup VARIANT(cpu_lookup)
#define cpu_segment_sum VARIANT(cpu_segment_sum)
#define cpu_gram VARIANT(cpu_gram)
#define cpu_normalize VARIANT(cpu_normalize)
#define cpu_attention VARIANT(cpu_attention)

// The columns of a tile, and so of a panel of Weights.
enum { PANEL = TILE_VECTORS * LANES };

// c (+)= a b, for `rows` rows and `columns` columns rounded up to whole vectors. The columns of b
// from p * PANEL on start at b + p * panel_stride.
typedef struct {
    const float *a, *b;
    float *c;
    size_t a_stride, b_stride, c_stride, panel_stride;
    int rows, columns, depth;
    bool add;
    bool lower; // column c of b is zero in the rows before c - lower_from
    int lower_from;
    const float *const *addends[2]; // for each row of c, a row to add to it; either may be NULL
} Product;

void cpu_product(const Product *product);

void cpu_transpose(Matrix from, Matrix to);

// In place; `count` is a multiple of LANES.
void cpu_activate(const Activation *activation, float *values, size_t count);

void cpu_choose_edges(Stream *stream, const NeighborSearch *search);
void cpu_write_edges(Stream *stream, const NeighborSearch *search);
void cpu_pairs(Stream *stream, const Pairs *op);
void cpu_dense(Stream *stream, const Dense *op);
void cpu_lookup(Stream *stream, const Lookup *op);
void cpu_segment_sum(Stream *stream, const SegmentSum *op);
void cpu_gram(Stream *stream, const Gram *op);
void cpu_normalize(Stream *stream, const Normalize *op);
void cpu_attention(Stream *stream, const Attention *op);
