// One warp takes one head of one query. It weighs a warp of keys at a time and rescales its sums
// as the largest logit grows, so the weights never reach memory.
#include "kernels/cuda/launch.cuh"

#define HIDDEN (-1e30F)

static __device__ float dot(const float *a, const float *b, int count) {
    float sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

// Returns the logit, kept ATTENTION_SHIFT too high, and sets what its softmax is multiplied by.
static __device__ float score(const Attention *op, int query, int head, int key, float *factor) {
    const int depth = op->keys.columns;
    float w =
        *matrix_row(op->switches, key) * (op->one_query ? 1 : *matrix_row(op->switches, query));
    float g = op->directions.data
                  ? dot(matrix_row(op->directions, query), matrix_row(op->directions, key), 3)
                  : 1;
    float logit = op->scale * (op->gated ? g : 1) * scale_at(op->query_scales, query) *
                  scale_at(op->key_scales, key) *
                  dot(matrix_row(op->queries, query) + (size_t)head * depth,
                      matrix_row(op->keys, key), depth);
    *factor = w * g * scale_at(op->value_scales, key);
    return op->smooth ? (logit + ATTENTION_SHIFT) * w : w > 0 ? logit : HIDDEN;
}

static __global__ void attention_kernel(Attention op, size_t items) {
    const int width = op.values.columns, own = (int)threadIdx.x;
    FOR_EACH_WARP(item, items) {
        int query = (int)(item / op.heads), head = (int)(item % op.heads);
        int segment = op.one_query ? query : op.owner[query] - op.owner_base;
        int first = op.segments.first[segment] - op.segments.base;
        int end = op.segments.first[segment + 1] - op.segments.base;
        float *out = matrix_row(op.out, query) + (size_t)head * width;
        float total = op.smooth ? (float)(op.slots - (end - first)) : 0;
        float top = total > 0 ? 0 : HIDDEN;
        for (int i = own; i < width; i += WARP)
            out[i] = 0;
        for (int start = first; start < end; start += WARP) {
            int count = MIN(WARP, end - start);
            float factor = 0;
            float logit = own < count ? score(&op, query, head, start + own, &factor) : HIDDEN;
            float new_top = fmaxf(top, warp_max(logit));
            float shrink = expf(top - new_top), weight = expf(logit - new_top);
            top = new_top;
            total = total * shrink + warp_sum(weight);
            float last = start + WARP < end ? 1 : op.out_scale / total;
            for (int i = own; i < ROUND_UP(width, WARP); i += WARP) {
                float sum = i < width ? out[i] * shrink : 0;
                for (int key = 0; key < count; key++)
                    sum += __shfl_sync(WHOLE_WARP, weight * factor, key) *
                           (i < width ? matrix_row(op.values, start + key)[i] : 0);
                if (i < width)
                    out[i] = sum * last;
            }
        }
    }
}

void cuda_attention(Stream *stream, const Attention *op) {
    launch_warps(stream, attention_kernel, *op, (size_t)op->out.rows * op->heads);
}
