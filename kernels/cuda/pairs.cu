// The pairs of each centre's neighbours. One warp writes the pairs of one j.
#include "kernels/cuda/launch.cuh"
#include "kernels/neighbors/pairs.h"

static __global__ void pairs_kernel(Pairs op, size_t threads) {
    FOR_EACH_THREAD(thread, threads) {
        const int j = (int)(thread / WARP), lane = (int)(thread % WARP);
        const PairRow row = pair_row(&op, op.owner[j] - op.owner_base, j);
        if (lane == 0)
            op.row_first[j] = row.first_pair;
        if (thread == 0)
            op.row_first[op.vectors.rows] = op.dots.rows;
        const float *a = matrix_row(op.vectors, j);
        for (int k = row.start + lane; k < row.end; k += WARP) {
            const float *b = matrix_row(op.vectors, k);
            const float dot = a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
            const int pair = row.first_pair + (k - row.start);
            const int type_j = op.types[j], type_k = op.types[k];
            const int second = op.unordered ? MAX(type_j, type_k) : type_k;
            op.dots.data[pair] = dot;
            op.weighted_dots.data[pair] = op.unordered && k > j ? 2 * dot : dot;
            op.both_switches.data[pair] = *matrix_row(op.switches, j) * *matrix_row(op.switches, k);
            op.left[pair] = j;
            op.right[pair] = k;
            op.key[pair] = PAIR_KEY(&op, type_j, type_k, second);
        }
    }
}

void cuda_pairs(Stream *stream, const Pairs *op) {
    launch(stream, pairs_kernel, *op, (size_t)op->vectors.rows * WARP);
}
