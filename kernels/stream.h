// One thread's way into a backend. The first error sticks: after it, allocations give NULL and
// operations do nothing, so a forward pass checks only before it touches host memory itself.
#pragma once

#include "kernels/backend.h"

#include <pthread.h>

// Memory with one lifetime, in the backend and on the host. Threads may allocate from it at once.
typedef struct {
    Arena device, host;
    pthread_mutex_t lock;
} MemoryPool;

typedef struct {
    ArenaMark device, host;
} PoolMark;

struct Stream {
    Backend *backend;
    MemoryPool scratch;
    bool failed;
    Error error;
    double multiply_adds; // so far, in products and sums
    void *backend_state;  // the backend's
};

// The backend and the budget must outlive the store or stream.
void pool_init(MemoryPool *pool, Backend *backend, Budget *host);
void pool_reset(MemoryPool *pool, size_t keep_bytes);
void pool_recycle(MemoryPool *pool, size_t keep_bytes);
void stream_init(Stream *stream, Backend *backend, Budget *host);
void stream_close(Stream *stream);

// Clears the error, and readies the stream for the calling thread.
void stream_enter(Stream *stream);

#define STREAM_FAIL(stream, ...)                                                                   \
    ((stream)->failed ? (void)0                                                                    \
                      : ((stream)->failed = true, error_set(&(stream)->error, __VA_ARGS__)))

// Uninitialised memory. A NULL store means the stream's scratch.
void *stream_device(Stream *stream, MemoryPool *pool, size_t count, size_t size);
void *stream_host(Stream *stream, MemoryPool *pool, size_t count, size_t size);
Matrix stream_matrix(Stream *stream, MemoryPool *pool, int rows, int columns);

// A copy in the backend's memory.
void *stream_upload(Stream *stream, MemoryPool *pool, const void *data, size_t count, size_t size);
// The same for a matrix of doubles in C order, which it rounds to float32.
Matrix stream_upload_matrix(Stream *stream, MemoryPool *pool, const double *values, int rows,
                            int columns);
Weights stream_upload_weights(Stream *stream, MemoryPool *pool, const double *values, int inputs,
                              int outputs);

void stream_write(Stream *stream, void *device, const void *host, size_t bytes);
// A copy in the scratch, on the host.
void *stream_download(Stream *stream, const void *data, size_t count, size_t size);
// After this, other lanes see what this one has written.
void stream_wait(Stream *stream);

PoolMark stream_mark(const Stream *stream);
void stream_rewind(Stream *stream, PoolMark mark);

void run_dense(Stream *stream, const Dense *dense);
void run_lookup(Stream *stream, const Lookup *lookup);
void run_segment_sum(Stream *stream, const SegmentSum *sum);
void run_gram(Stream *stream, const Gram *gram);
void run_normalize(Stream *stream, const Normalize *normalize);
void run_attention(Stream *stream, const Attention *attention);
void run_copy(Stream *stream, IndexedRows from, Matrix to);
