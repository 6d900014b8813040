// The tensor operations of a backend: their operands, their formulas, and the functions that run
// them. An operand whose data is NULL is absent, and is left out of the formula. Below, i is a row
// and c a column.
//
// The run_* functions assert what is asked of the operands. They do nothing on a stream that has
// failed, and report their own failures through it. On the CPU a row of the result never depends on
// what else is in the call, so results do not depend on how the work is divided.
#pragma once

#include "kernels/activation.h"
#include "kernels/matrix.h"
#include "kernels/search.h"
#include "kernels/table.h"

#include <stdbool.h>

typedef struct Stream Stream;

// A layer of a net, with the element-wise steps around it:
//   y[i][c] = activation(sum over k of in[i][k] * weights[k][c]
//                        + bias[c] + addends[0][i][c] + addends[1][i][c])
//   out[i][c] = y[i][c] * factor[i][c] * column_scale[c] * row_scale[i]
//               + residual_weight * residual[i][c] + extra[i][c]
// `out` may be `in`, an addend without an index, or `residual`.
typedef struct {
    Matrix in;       // columns beyond the weights' inputs are ignored
    Weights weights; // with as many outputs as `out` has columns
    const float *bias;
    IndexedRows addends[2]; // the second needs the first
    Activation activation;
    IndexedRows factor;
    const float *column_scale;
    Matrix row_scale; // one column
    Matrix residual;  // as wide as `out`, or half as wide and used twice
    float residual_weight;
    IndexedRows extra;
    IndexedRows out; // with an index, `in` gives the number of rows
} Dense;

PORTABLE int dense_rows(const Dense *dense) {
    return dense->out.index ? dense->in.rows : dense->out.matrix.rows;
}

void run_dense(Stream *stream, const Dense *dense);

// to[i][c] = from[i][c]
void run_copy(Stream *stream, IndexedRows from, Matrix to);

// A tabulated embedding net:
//   out[i][c] = tables[key[i]](x[i])[c] * (1 + gate[i][c] * gate_scale[i])
typedef struct {
    const Table *tables; // each as wide as `out`
    const int32_t *key;  // NULL for table 0
    Matrix x;            // one column
    IndexedRows gate;
    Matrix gate_scale; // one column
    Matrix out;
} Lookup;

void run_lookup(Stream *stream, const Lookup *lookup);

enum { MAX_MOMENTS = 4 };

// A weighted sum over each centre's neighbours. Each column m of `weights` gives one "moment"; with
// the environment matrix R as weights and the embedding G as values, the result is the papers' R^T
// G. For segment s, with `width` the columns of `values`:
//   out[s][m * width + c] = scale * segment_scale[s] * sum over the rows i of s of
//                           weights[i][m] * row_scale[i] * values[i][c] * factor[i][c]
typedef struct {
    Segments segments;
    IndexedRows values;
    Matrix factor;
    Matrix weights;                  // 1, 3 or 4 columns
    Matrix row_scale, segment_scale; // one column each
    float scale;
    Matrix out;
    // One of these may stand in for `values` and `factor`, so that they need not reach memory. Of
    // its `out`, only the shape counts.
    const Dense *dense;
    const Lookup *lookup;
} SegmentSum;

void run_segment_sum(Stream *stream, const SegmentSum *sum);

// The rotation-invariant product of a SegmentSum's result with itself: the papers' G<^T R R^T G.
// A row of `in` is a matrix M of `moments` rows and `width` columns. For a < axes:
//   out[i][gram_offset(width, a, upper) + c] = scale * sum over m of M[m][a] * M[m][c]
typedef struct {
    Matrix in;
    int moments; // 3 or 4
    int axes;    // DeePMD-kit's axis_neuron; at most `width`
    float scale;
    Matrix out;
    bool upper; // leave out c < a, which repeat other elements
} Gram;

// The column of a Gram's result that element (axis, 0) has, or would have.
PORTABLE int gram_offset(int width, int axis, bool upper) {
    return axis * width - (upper ? axis * (axis + 1) / 2 : 0);
}

void run_gram(Stream *stream, const Gram *gram);

// With a gain, layer normalisation, which may be done in place:
//   out[i][c] = (in[i][c] - mean(in[i])) / sqrt(variance(in[i]) + epsilon) * gain[c] + bias[c]
// Without, one column of the factors that give the rows a length of 1:
//   out[i] = 1 / max(|in[i]|, epsilon)
typedef struct {
    Matrix in;
    const float *gain, *bias; // a gain needs a bias
    float epsilon;
    Matrix out;
} Normalize;

void run_normalize(Stream *stream, const Normalize *normalize);

// DeePMD-kit's attnw_shift. As a neighbour leaves the cutoff, its logit goes smoothly to minus
// this, the value of an empty slot, whose exponential is negligible (2e-9).
#define ATTENTION_SHIFT 20.0F

// The logit of a masked key. It is finite, so that a query whose keys are all masked gives no NaN.
#define MASKED_LOGIT (-1e30F)

// Attention among the rows of each segment. All heads share the keys and the values. For each head,
// query i and key j, with q, k and v the rows of queries, keys and values times their scales:
//   g = directions[i] . directions[j]
//   w = switches[i] * switches[j]
//   logit[j] = scale * (q[i] . k[j]), times g if `gated`
//   out[i] = out_scale * sum over j of softmax(logit)[j] * w * g * v[j]
// If `smooth`, a logit first becomes (logit + ATTENTION_SHIFT) * w - ATTENTION_SHIFT, and the
// softmax runs over `slots` keys, of which the missing ones have w = 0. Otherwise keys with w = 0
// are masked.
// A segment may have more keys than slots. With `occupancies` they then share the slots: where t is
// a key's occupancy, l its logit plus ATTENTION_SHIFT, and E = exp(l), the softmax divides E by
//   sum over j of t E + (1 - t) (E - 1) exp(min(l, 0) / t)
typedef struct {
    Segments segments;
    const int32_t *owner; // owner[row] - owner_base is the row's segment
    int owner_base;
    bool one_query; // queries and results have one row for each segment, whose switch is 1
    Matrix queries; // heads side by side
    Matrix keys, values;
    Matrix switches;                               // one column
    Matrix directions;                             // three columns; absent with `one_query`
    Matrix query_scales, key_scales, value_scales; // one column each
    Matrix occupancies; // one packed column, above 0 and at most 1; only if `smooth`
    int heads, slots;
    float scale, out_scale;
    bool smooth, gated;
    Matrix out; // heads side by side
} Attention;

void run_attention(Stream *stream, const Attention *op);

// Lists the pairs (j, k) of rows within each segment, by j and then k: the angles at a centre.
// For each pair:
//   dots = weighted_dots = vectors[j] . vectors[k]
//   both_switches = switches[j] * switches[k]
//   left = j, right = k, key = types[j] * type_count + types[k]
// With `unordered`, only pairs with j <= k are listed. weighted_dots is then doubled where j < k,
// and the smaller type comes first in the key.
typedef struct {
    Segments segments;
    const int32_t *owner; // as in Attention
    int owner_base;
    const int32_t *first_pair; // of each segment
    Matrix vectors, switches;  // three columns, and one
    const int32_t *types;
    int type_count;
    bool unordered;

    // The results. They have READ_SLACK, which may be written too.
    Matrix dots, weighted_dots, both_switches; // one packed column each
    int32_t *left, *right, *key;
    int32_t *row_first; // the first pair of each j, and then the number of pairs
} Pairs;

void run_pairs(Stream *stream, const Pairs *pairs);

// The two steps of a neighbour search; see search.h.
void run_choose_edges(Stream *stream, const NeighborSearch *search);
void run_write_edges(Stream *stream, const NeighborSearch *search);
