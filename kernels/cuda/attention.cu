// One warp takes one head of one query. It weighs a warp of keys at a time and rescales its sums
// as the largest logit grows, so the weights never reach memory (the online softmax of
// FlashAttention).
#include "kernels/cuda/launch.cuh"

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
    return op->smooth ? (logit + ATTENTION_SHIFT) * w : w > 0 ? logit : MASKED_LOGIT;
}

static __global__ void attention_kernel(Attention op, size_t items) {
    const int width = op.values.columns, lane = (int)threadIdx.x;
    FOR_EACH_WARP(item, items) {
        int query = (int)(item / op.heads), head = (int)(item % op.heads);
        int segment = op.one_query ? query : op.owner[query] - op.owner_base;
        int first = segment_start(op.segments, segment);
        int end = segment_end(op.segments, segment);
        float *out = matrix_row(op.out, query) + (size_t)head * width;
        float total = op.smooth ? (float)MAX(op.slots - (end - first), 0) : 0;
        const bool shares_slots = op.occupancies.data && end - first > op.slots;
        float max_logit = total > 0 || shares_slots ? 0 : MASKED_LOGIT;
        for (int i = lane; i < width; i += WARP)
            out[i] = 0;
        for (int start = first; start < end; start += WARP) {
            int count = MIN(WARP, end - start);
            float factor = 0;
            float logit =
                lane < count ? score(&op, query, head, start + lane, &factor) : MASKED_LOGIT;
            float new_max = fmaxf(max_logit, warp_max(logit));
            float rescale = expf(max_logit - new_max), weight = expf(logit - new_max);
            max_logit = new_max;
            float term = weight;
            if (shares_slots && lane < count) {
                float share = op.occupancies.data[start + lane];
                term = share * weight +
                       (1 - share) * (weight - expf(-new_max)) * expf(fminf(logit, 0) / share);
            }
            total = total * rescale + warp_sum(term);
            float final_scale = start + WARP < end ? 1 : op.out_scale / total;
            for (int i = lane; i < ROUND_UP(width, WARP); i += WARP) {
                float sum = i < width ? out[i] * rescale : 0;
                for (int key = 0; key < count; key++)
                    sum += __shfl_sync(WHOLE_WARP, weight * factor, key) *
                           (i < width ? matrix_row(op.values, start + key)[i] : 0);
                if (i < width)
                    out[i] = sum * final_scale;
            }
        }
    }
}

void cuda_attention(Stream *stream, const Attention *op) {
    launch_warps(stream, attention_kernel, *op, (size_t)op->out.rows * op->heads);
}
