// Devices, memory and streams. Work is put off until a synchronisation, and device memory can be
// touched only while that work runs, so a missing wait or a stray host access shows.
//
// STAND_IN_STATUS=absent or broken is the state of the card. STAND_IN_FAIL=N fails allocation
// number N, and aborts at the end if there was none. STAND_IN_COUNT=1 prints the number of
// allocations and the peak bytes at the end.
#include "cuda_runtime.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <sys/mman.h>
#include <vector>

struct CUstream_st {
    std::vector<std::function<void()>> queue;
};

namespace {
std::recursive_mutex lock;
std::map<char *, size_t> blocks;
std::set<CUstream_st *> streams;
size_t allocated, allocations, peak;
bool failure_injected;
constexpr size_t CAPACITY = size_t{4} << 30;

size_t setting(const char *name, size_t fallback) {
    const char *text = getenv(name);
    return text ? strtoull(text, nullptr, 10) : fallback;
}

struct Report {
    ~Report() {
        stand_in_require(failure_injected || !setting("STAND_IN_FAIL", 0),
                         "to fail the allocation that STAND_IN_FAIL names");
        if (setting("STAND_IN_COUNT", 0))
            fprintf(stderr, "%zu %zu\n", allocations, peak);
    }
} report;

void protect(int protection) {
    for (auto [start, bytes] : blocks)
        mprotect(start, bytes, protection);
}
} // namespace

void stand_in_require(bool condition, const char *what) {
    if (condition)
        return;
    fprintf(stderr, "the CUDA stand-in expected %s\n", what);
    abort();
}

void stand_in_require_device(const void *start, size_t bytes) {
    std::lock_guard guard(lock);
    char *first = static_cast<char *>(const_cast<void *>(start));
    auto block = blocks.upper_bound(first);
    stand_in_require(block != blocks.begin() &&
                         first + bytes <= prev(block)->first + prev(block)->second,
                     "device memory");
}

void stand_in_queue(cudaStream_t stream, std::function<void()> work) {
    std::lock_guard guard(lock);
    stand_in_require(streams.count(stream), "a stream that exists");
    stream->queue.push_back(std::move(work));
#ifdef __SANITIZE_ADDRESS__
    // Arenas poison memory when the host gives it back, which may be before queued work has run.
    cudaStreamSynchronize(stream);
#endif
}

const char *cudaGetErrorString(cudaError_t status) {
    return status == cudaErrorMemoryAllocation ? "out of memory" : "the driver is too old";
}

cudaError_t cudaGetLastError() {
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    const char *text = getenv("STAND_IN_STATUS");
    std::string status = text ? text : "";
    const char *visible = status == "masked" ? getenv("CUDA_VISIBLE_DEVICES") : nullptr;
    *count = visible ? (int)(strlen(visible) + 1) / 2 : 1; // a list of single digits
    if (*count == 0)
        return cudaErrorNoDevice;
    return status == "absent"   ? cudaErrorNoDevice
           : status == "broken" ? cudaErrorInsufficientDriver
                                : cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    int count = 0;
    cudaGetDeviceCount(&count);
    stand_in_require(device >= 0 && device < count, "a device that exists");
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int) {
    snprintf(properties->name, sizeof properties->name, "stand-in");
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    *free_bytes = *total_bytes = CAPACITY;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **block, size_t bytes) {
    std::lock_guard guard(lock);
    if (++allocations == setting("STAND_IN_FAIL", 0)) {
        failure_injected = true;
        return cudaErrorMemoryAllocation;
    }
    if (allocated + bytes > CAPACITY)
        return cudaErrorMemoryAllocation;
    *block = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stand_in_require(*block != MAP_FAILED, "host memory");
    blocks[static_cast<char *>(*block)] = bytes;
    allocated += bytes;
    peak = std::max(peak, allocated);
    return cudaSuccess;
}

cudaError_t cudaFree(void *block) {
    std::lock_guard guard(lock);
    for (CUstream_st *stream : streams)
        cudaStreamSynchronize(stream);
    auto found = blocks.find(static_cast<char *>(block));
    stand_in_require(found != blocks.end(), "a block from cudaMalloc");
    munmap(block, found->second);
    allocated -= found->second;
    blocks.erase(found);
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    std::lock_guard guard(lock);
    streams.insert(*stream = new CUstream_st);
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    std::lock_guard guard(lock);
    stand_in_require(stream->queue.empty() && streams.erase(stream), "an idle stream");
    delete stream;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    std::lock_guard guard(lock);
    if (stream->queue.empty())
        return cudaSuccess;
    protect(PROT_READ | PROT_WRITE);
    for (auto &work : stream->queue)
        work();
    protect(PROT_NONE);
    stream->queue.clear();
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    stand_in_require_device(kind == cudaMemcpyHostToDevice ? to : from, bytes);
    stand_in_queue(stream, [=] { memcpy(to, from, bytes); });
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **block, size_t bytes) {
    *block = malloc(bytes);
    return *block ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFreeHost(void *block) {
    free(block);
    return cudaSuccess;
}
