// What the CUDA backend's files share: checked calls and kernel launches.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

extern "C" {
#include "base/util.h"
#include "kernels/stream.h"
}

enum { WARP = 32, BLOCK_THREADS = 256, MOST_BLOCKS = 1 << 20 };
#define WHOLE_WARP 0xffffffffU

// What a Stream holds on a GPU.
struct CudaState {
    cudaStream_t cuda_stream;
    cublasHandle_t blas;
    char *pinned; // copies pass through here, so that they overlap with kernels
    size_t pinned_used;
};

static inline CudaState *cuda_state(const Stream *stream) {
    return static_cast<CudaState *>(stream->backend_state);
}

// These fail the stream unless the call succeeded.
void cuda_check(Stream *stream, cudaError_t status, const char *what);
void cublas_check(Stream *stream, cublasStatus_t status, const char *what);

// A kernel takes its operation and the number of items, and strides over them with 64-bit indexes.
template <typename Operation>
static void launch_blocks(Stream *stream, void (*kernel)(Operation, size_t), Operation operation,
                          size_t items, dim3 block, size_t items_per_block) {
    void *arguments[] = {&operation, &items};
    dim3 grid((unsigned)MIN(DIVIDE_UP(items, items_per_block), (size_t)MOST_BLOCKS));
    if (!stream->failed && items > 0)
        cuda_check(
            stream,
            cudaLaunchKernel(kernel, grid, block, arguments, 0, cuda_state(stream)->cuda_stream),
            "starting a kernel");
}

// One thread for each item.
template <typename Operation>
static void launch(Stream *stream, void (*kernel)(Operation, size_t), const Operation &operation,
                   size_t items) {
    launch_blocks(stream, kernel, operation, items, dim3(BLOCK_THREADS), BLOCK_THREADS);
}

#define FOR_EACH_THREAD(item, items)                                                               \
    for (size_t item = (size_t)blockIdx.x * blockDim.x + threadIdx.x; (item) < (items);            \
         (item) += (size_t)gridDim.x * blockDim.x)

// One warp for each item; threadIdx.x is the lane.
template <typename Operation>
static void launch_warps(Stream *stream, void (*kernel)(Operation, size_t),
                         const Operation &operation, size_t items) {
    launch_blocks(stream, kernel, operation, items, dim3(WARP, BLOCK_THREADS / WARP),
                  BLOCK_THREADS / WARP);
}

#define FOR_EACH_WARP(item, items)                                                                 \
    for (size_t item = (size_t)blockIdx.x * blockDim.y + threadIdx.y; (item) < (items);            \
         (item) += (size_t)gridDim.x * blockDim.y)

// In a fixed order, so that results repeat. Every lane gets the result.
static inline __device__ float warp_sum(float value) {
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

static inline __device__ float warp_max(float value) {
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = fmaxf(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    return value;
}

void cuda_choose_edges(Stream *stream, const NeighborSearch *search);
void cuda_write_edges(Stream *stream, const NeighborSearch *search);
void cuda_pairs(Stream *stream, const Pairs *op);
void cuda_dense(Stream *stream, const Dense *op);
void cuda_lookup(Stream *stream, const Lookup *op);
void cuda_segment_sum(Stream *stream, const SegmentSum *op);
void cuda_gram(Stream *stream, const Gram *op);
void cuda_normalize(Stream *stream, const Normalize *op);
void cuda_attention(Stream *stream, const Attention *op);
