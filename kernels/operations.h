// The tensor operations of a backend. Operands that are absent are left out of the formula.
// On the CPU a row of the result never depends on what else is in the call, so results do not
// depend on how the work is cut up.
#pragma once

#include "kernels/activation.h"
#include "kernels/matrix.h"
#include "kernels/table.h"

#include <stdbool.h>

// out = activation(in weights + bias + addends) * factor * column_scale * row_scale
//       + residual_weight * residual + extra
// Of `in`, as many columns are read as the weights have inputs. The second addend needs the first.
// `out` may be `in`, an addend without an index, or `residual`.
typedef struct {
    Matrix in;
    Weights weights;
    const float *bias;
    IndexedRows addends[2];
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

// out = tables[key](x) * (1 + gate * gate_scale)
typedef struct {
    const Table *tables;
    const int32_t *key; // NULL for table 0
    Matrix x;           // one column
    IndexedRows gate;
    Matrix gate_scale; // one column
    Matrix out;
} Lookup;

enum { MAX_MOMENTS = 4 };

// For each segment, and each column c of `weights`, side by side:
// out = scale * segment_scale * sum over its rows of weights[c] * row_scale * values * factor
typedef struct {
    Segments segments;
    IndexedRows values;
    Matrix factor;
    Matrix weights; // 1, 3 or 4 columns
    Matrix row_scale, segment_scale;
    float scale;
    Matrix out;
    // One of these may stand in for `values` and `factor`, so that they need not reach memory. Of
    // its `out`, only the shape counts.
    const Dense *dense;
    const Lookup *lookup;
} SegmentSum;

// A row of `in` is a matrix M of `moments` rows, 3 or 4. The same row of `out` becomes the first
// `axes` rows of scale * M'M; with `upper`, each from the diagonal on.
typedef struct {
    Matrix in;
    int moments, axes;
    float scale;
    Matrix out;
    bool upper;
} Gram;

// The column of a Gram's result that element (axis, 0) has, or would have.
PORTABLE int gram_offset(int width, int axis, bool upper) {
    return axis * width - (upper ? axis * (axis + 1) / 2 : 0);
}

// With a gain: layer normalisation, which may be done in place. Without: one column of
// 1 / max(|in|, epsilon).
typedef struct {
    Matrix in;
    const float *gain, *bias;
    float epsilon;
    Matrix out;
} Normalize;

#define ATTENTION_SHIFT 20.0F

// Attention among the rows of each segment. All heads share the keys and the values. With
// g = directions[i] . directions[j] and w = switches[i] * switches[j], for query i and key j:
//   logit = scale * query . key, times g if `gated`
//   if `smooth`: logit = (logit + ATTENTION_SHIFT) * w - ATTENTION_SHIFT, and the softmax runs over
//   `slots` keys, of which the missing ones have w = 0; otherwise keys with a switch of 0 are
//   masked
//   out[i] = out_scale * sum over j of softmax(logit) * w * g * values[j]
typedef struct {
    Segments segments;
    const int32_t *owner; // owner[row] - owner_base is the row's segment
    int owner_base;
    bool one_query; // queries and results have one row for each segment, whose switch is 1
    Matrix queries; // heads side by side
    Matrix keys, values, switches, directions;
    Matrix query_scales, key_scales, value_scales; // one column, that multiplies each row
    int heads, slots;
    float scale, out_scale;
    bool smooth, gated;
    Matrix out; // heads side by side
} Attention;

// Lists the pairs (j, k) of rows within each segment, by j and then k. With `unordered` only those
// with j <= k: a weighted dot then counts twice if they differ, and the key's types are sorted.
typedef struct {
    Segments segments;
    const int32_t *owner;
    int owner_base;
    const int32_t *first_pair; // of each segment
    Matrix vectors, switches;
    const int32_t *types;
    int type_count;
    bool unordered;

    // These have READ_SLACK, which may be written too.
    Matrix dots, weighted_dots, both_switches; // one packed column each
    int32_t *left, *right;
    int32_t *key;       // type of j * type_count + type of k
    int32_t *row_first; // the first pair of each j, and then the number of pairs
} Pairs;
