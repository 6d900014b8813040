// The order and the keys of a Pairs operation's results, which all backends share.
#pragma once

#include "kernels/operations.h"

// In a segment of `rows` rows, the number of pairs whose j is one of the first `place` rows.
PORTABLE int64_t pairs_before(int64_t place, int64_t rows, bool unordered) {
    return place * rows - (unordered ? place * (place - 1) / 2 : 0);
}

// The pairs of one j: k goes from `start` up to `end`, and the results from `first_pair` on.
typedef struct {
    int j, start, end, first_pair;
} PairRow;

PORTABLE PairRow pair_row(const Pairs *op, int segment, int j) {
    const int first = segment_start(op->segments, segment);
    PairRow row;
    row.j = j;
    row.start = op->unordered ? j : first;
    row.end = segment_end(op->segments, segment);
    row.first_pair =
        op->first_pair[segment] + (int)pairs_before(j - first, row.end - first, op->unordered);
    return row;
}

// The same as pair_row for the next j of the segment, in fewer steps.
PORTABLE PairRow next_pair_row(const Pairs *op, PairRow row) {
    row.first_pair += row.end - row.start;
    row.start += op->unordered;
    row.j++;
    return row;
}

// The key of two types, of which `second` is the one that comes second. A macro, since the CPU
// gives it vectors.
#define PAIR_KEY(op, type_j, type_k, second)                                                       \
    (((type_j) + (type_k) - (second)) * (op)->type_count + (second))
