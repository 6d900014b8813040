// Opens a GPU, and gives each Stream a cudaStream_t and a cuBLAS handle.
#include "kernels/cuda/launch.cuh"

#include <stdio.h>
#include <stdlib.h>

// Of the free memory. The rest is for CUDA's streams and cuBLAS, which allocate outside the budget.
#define DEVICE_SHARE 0.8

static void fail(Stream *stream, const char *what, const char *reason, bool out_of_memory) {
    if (stream->failed)
        return;
    STREAM_FAIL(stream, "%s %s: %s", out_of_memory ? "out of GPU memory in" : "the GPU failed in",
                what, reason);
    stream->error.code = out_of_memory ? ERROR_OUT_OF_MEMORY : ERROR_OTHER;
}

void cuda_check(Stream *stream, cudaError_t status, const char *what) {
    if (status != cudaSuccess)
        fail(stream, what, cudaGetErrorString(status), status == cudaErrorMemoryAllocation);
}

void cublas_check(Stream *stream, cublasStatus_t status, const char *what) {
    if (status != CUBLAS_STATUS_SUCCESS)
        fail(stream, what, cublasGetStatusString(status), status == CUBLAS_STATUS_ALLOC_FAILED);
}

// What an earlier call failed to make is tried again.
static void enter(Stream *stream) {
    if (!stream->backend_state)
        stream->backend_state = calloc(1, sizeof(CudaState));
    CudaState *state = cuda_state(stream), made = {};
    if (!state) {
        STREAM_FAIL(stream, "out of host memory");
        return;
    }
    cuda_check(stream, cudaSetDevice(stream->backend->device), "choosing the device");
    if (!state->cuda_stream && !stream->failed) {
        cuda_check(stream, cudaStreamCreateWithFlags(&made.cuda_stream, cudaStreamNonBlocking),
                   "making a stream");
        state->cuda_stream = stream->failed ? NULL : made.cuda_stream;
    }
    if (!state->pinned && !stream->failed) {
        cuda_check(stream, cudaMallocHost((void **)&made.pinned, GPU_PINNED_BYTES),
                   "pinning host memory");
        state->pinned = stream->failed ? NULL : made.pinned;
    }
    if (!state->blas && !stream->failed) { // its default mode never uses TF32
        cublas_check(stream, cublasCreate(&made.blas), "starting cuBLAS");
        state->blas = stream->failed ? NULL : made.blas;
        if (state->blas)
            cublas_check(stream, cublasSetStream(state->blas, state->cuda_stream),
                         "starting cuBLAS");
    }
}

static void wait_for(Stream *stream) {
    CudaState *state = cuda_state(stream);
    if (!state || !state->cuda_stream)
        return;
    cuda_check(stream, cudaStreamSynchronize(state->cuda_stream), "a kernel");
    state->pinned_used = 0;
}

static void leave(Stream *stream) {
    CudaState *state = cuda_state(stream);
    if (!state)
        return;
    cudaSetDevice(stream->backend->device);
    wait_for(stream);
    if (state->blas)
        cublasDestroy(state->blas);
    if (state->pinned)
        cudaFreeHost(state->pinned);
    if (state->cuda_stream)
        cudaStreamDestroy(state->cuda_stream);
    free(state);
    stream->backend_state = NULL;
}

// Waits only when the pinned memory is full of copies that may not have been made yet.
static char *take_pinned(Stream *stream, size_t bytes) {
    CudaState *state = cuda_state(stream);
    if (state->pinned_used + bytes > GPU_PINNED_BYTES)
        wait_for(stream);
    state->pinned_used += bytes;
    return state->pinned + state->pinned_used - bytes;
}

static void copy_in(Stream *stream, void *to, const void *from, size_t bytes) {
    for (size_t done = 0, step = 0; done < bytes && !stream->failed; done += step) {
        step = MIN(bytes - done, GPU_PINNED_BYTES);
        void *staged =
            memcpy(take_pinned(stream, step), static_cast<const char *>(from) + done, step);
        cuda_check(stream,
                   cudaMemcpyAsync(static_cast<char *>(to) + done, staged, step,
                                   cudaMemcpyHostToDevice, cuda_state(stream)->cuda_stream),
                   "a copy to it");
    }
}

static void copy_out(Stream *stream, void *to, const void *from, size_t bytes) {
    for (size_t done = 0, step = 0; done < bytes && !stream->failed; done += step) {
        step = MIN(bytes - done, GPU_PINNED_BYTES);
        char *staged = take_pinned(stream, step);
        cuda_check(stream,
                   cudaMemcpyAsync(staged, static_cast<const char *>(from) + done, step,
                                   cudaMemcpyDeviceToHost, cuda_state(stream)->cuda_stream),
                   "a copy from it");
        wait_for(stream);
        memcpy(static_cast<char *>(to) + done, staged, step);
    }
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

static void fill_backend(Backend *backend, int device, const cudaDeviceProp *properties,
                         size_t free_bytes) {
    *backend = gpu_backend_defaults((size_t)((double)free_bytes * DEVICE_SHARE));
    snprintf(backend->description, sizeof backend->description, "GPU %d (%s)", device,
             properties->name);
    backend->run.enter = enter;
    backend->run.leave = leave;
    backend->run.wait = wait_for;
    backend->run.copy_in = copy_in;
    backend->run.copy_out = copy_out;
    backend->run.choose_edges = cuda_choose_edges;
    backend->run.write_edges = cuda_write_edges;
    backend->run.pairs = cuda_pairs;
    backend->run.dense = cuda_dense;
    backend->run.lookup = cuda_lookup;
    backend->run.segment_sum = cuda_segment_sum;
    backend->run.gram = cuda_gram;
    backend->run.normalize = cuda_normalize;
    backend->run.attention = cuda_attention;
    backend->device = device;
    backend->memory.allocate = allocate;
    backend->memory.release = release;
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
    fill_backend(backend, device, &properties, free_bytes);
    return GPU_READY;
}
