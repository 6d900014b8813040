// Stands in for the CUDA runtime, so that the shipped kernels and their host code run on the CPU.
// It aborts where a real card would fail or misbehave.
#pragma once

#include <cstddef>
#include <functional>

#define __global__
#define __device__

struct dim3 {
    unsigned x, y, z;
    dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
        : x(width), y(height), z(depth) {}
};

extern thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;

enum cudaError_t {
    cudaSuccess,
    cudaErrorMemoryAllocation,
    cudaErrorNoDevice,
    cudaErrorStubLibrary,
    cudaErrorInsufficientDriver,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum { cudaStreamNonBlocking = 1 };

typedef struct CUstream_st *cudaStream_t;

struct cudaDeviceProp {
    char name[256];
};

const char *cudaGetErrorString(cudaError_t status);
cudaError_t cudaGetLastError();
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device);
cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes);
cudaError_t cudaMalloc(void **block, size_t bytes);
cudaError_t cudaFree(void *block);
cudaError_t cudaMallocHost(void **block, size_t bytes);
cudaError_t cudaFreeHost(void *block);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);

float __shfl_sync(unsigned mask, float value, int source);
float __shfl_xor_sync(unsigned mask, float value, int distance);

// Queues the kernel on the stream, where it waits until something synchronises.
cudaError_t stand_in_launch(dim3 grid, dim3 block, cudaStream_t stream,
                            std::function<void()> thread);
void stand_in_queue(cudaStream_t stream, std::function<void()> work);
void stand_in_require(bool condition, const char *what);
// Aborts unless the bytes lie in one block from cudaMalloc.
void stand_in_require_device(const void *start, size_t bytes);

template <typename First, typename Second>
cudaError_t cudaLaunchKernel(void (*kernel)(First, Second), dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream) {
    static_assert(sizeof(First) + sizeof(Second) <= 4096, "too many bytes of kernel arguments");
    stand_in_require(shared_bytes == 0, "no shared memory");
    First first = *static_cast<First *>(arguments[0]);
    Second second = *static_cast<Second *>(arguments[1]);
    return stand_in_launch(grid, block, stream, [=] { kernel(first, second); });
}
