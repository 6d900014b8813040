// Opens a GPU, and gives each lane a stream and a cuBLAS handle.
#include "kernels/cuda/launch.cuh"

#include <stdio.h>

// What each lane's stream and cuBLAS handle take is not in the budget.
#define DEVICE_SHARE 0.8

static void fail(Lane *lane, const char *what, const char *reason, bool out_of_memory) {
    if (lane->failed)
        return;
    LANE_FAIL(lane, "%s %s: %s", out_of_memory ? "out of GPU memory in" : "the GPU failed in", what,
              reason);
    lane->error.out_of_memory = out_of_memory;
}

void cuda_check(Lane *lane, cudaError_t status, const char *what) {
    if (status != cudaSuccess)
        fail(lane, what, cudaGetErrorString(status), status == cudaErrorMemoryAllocation);
}

void cublas_check(Lane *lane, cublasStatus_t status, const char *what) {
    if (status != CUBLAS_STATUS_SUCCESS)
        fail(lane, what, cublasGetStatusString(status), status == CUBLAS_STATUS_ALLOC_FAILED);
}

static void enter(Lane *lane) {
    cuda_check(lane, cudaSetDevice(lane->backend->device), "choosing the device");
    if (!lane->stream && !lane->failed) {
        cudaStream_t stream = NULL;
        cuda_check(lane, cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking),
                   "making a stream");
        lane->stream = lane->failed ? NULL : stream;
    }
    if (lane->blas || lane->failed)
        return;
    cublasHandle_t blas = NULL; // its default mode never uses TF32
    cublas_check(lane, cublasCreate(&blas), "starting cuBLAS");
    if (lane->failed)
        return;
    lane->blas = blas;
    cublas_check(lane, cublasSetStream(blas, lane_stream(lane)), "starting cuBLAS");
}

static void wait_for(Lane *lane) {
    if (lane->stream)
        cuda_check(lane, cudaStreamSynchronize(lane_stream(lane)), "a kernel");
}

static void leave(Lane *lane) {
    if (lane->stream)
        cudaSetDevice(lane->backend->device);
    wait_for(lane);
    if (lane->blas)
        cublasDestroy(static_cast<cublasHandle_t>(lane->blas));
    if (lane->stream)
        cudaStreamDestroy(lane_stream(lane));
    lane->stream = lane->blas = NULL;
}

// From pageable memory, the call returns once the data is in the driver's pinned buffer.
static void copy_in(Lane *lane, void *to, const void *from, size_t bytes) {
    cuda_check(lane, cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, lane_stream(lane)),
               "a copy to it");
}

static void copy_out(Lane *lane, void *to, const void *from, size_t bytes) {
    cuda_check(lane, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, lane_stream(lane)),
               "a copy from it");
    wait_for(lane);
}

static void *allocate(size_t bytes) {
    void *block = NULL;
    if (cudaMalloc(&block, bytes) == cudaSuccess)
        return block;
    cudaGetLastError(); // or cuBLAS would take it for its own
    return NULL;
}

// This waits for the kernels that may still use the block.
static void release(void *block) {
    cudaFree(block);
}

static void describe(Backend *backend, int device, const cudaDeviceProp *properties,
                     size_t free_bytes) {
    *backend = Backend{};
    backend->name = "cuda";
    snprintf(backend->description, sizeof backend->description, "GPU %d (%s)", device,
             properties->name);
    backend->run = Operations{enter,
                              leave,
                              wait_for,
                              copy_in,
                              copy_out,
                              cuda_choose_edges,
                              cuda_write_edges,
                              cuda_pairs,
                              cuda_dense,
                              cuda_lookup,
                              cuda_segment_sum,
                              cuda_gram,
                              cuda_normalize,
                              cuda_attention};
    backend->device = device;
    backend->memory = Budget{"GPU", "--gpu-memory", (size_t)((double)free_bytes * DEVICE_SHARE),
                             0,     allocate,       release};
    backend->block_atoms = 16384;
    backend->slice_bytes = 256 * MIB;
    backend->arena_bytes = 32 * MIB;
}

extern "C" __attribute__((visibility("default"))) GpuStatus cuda_open(int device, Backend *backend,
                                                                      Error *error) {
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaErrorNoDevice || status == cudaErrorStubLibrary) {
        error_set(error, "no GPU is visible");
        return GPU_ABSENT;
    }
    if (status == cudaSuccess && device >= count) {
        error_set(error, "there is no GPU %d among the %d visible", device, count);
        return GPU_ABSENT;
    }
    cudaDeviceProp properties;
    size_t free_bytes = 0, total_bytes = 0;
    if (status != cudaSuccess || (status = cudaSetDevice(device)) != cudaSuccess ||
        (status = cudaGetDeviceProperties(&properties, device)) != cudaSuccess ||
        (status = cudaMemGetInfo(&free_bytes, &total_bytes)) != cudaSuccess) {
        error_set(error, "GPU %d does not start: %s", device, cudaGetErrorString(status));
        return GPU_FAILED;
    }
    describe(backend, device, &properties, free_bytes);
    return GPU_READY;
}
