// One thread's ordered queue of work on a backend, with its scratch memory. On a GPU it holds a
// cudaStream_t; on the CPU, operations run at once. operations.h has what a stream can run.
//
// The first error sticks: after it, allocations give NULL and operations do nothing, so a forward
// pass checks only before it touches host memory itself.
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
    MemoryPool scratch; // a stack: see stream_mark
    bool failed;
    Error error;
    double multiply_adds; // so far, in products and sums
    void *backend_state;  // made by the backend's `enter`, and freed by its `leave`
};

// The backend and the budget must outlive the pool or stream.
void pool_init(MemoryPool *pool, Backend *backend, Budget *host);
// These apply arena_reset or arena_recycle to both arenas. pool_reset(pool, 0) frees everything.
void pool_reset(MemoryPool *pool, size_t keep_bytes);
void pool_recycle(MemoryPool *pool, size_t keep_bytes);

void stream_init(Stream *stream, Backend *backend, Budget *host);
// Waits for the stream, and frees what it holds. A stream that is all zero may be closed too.
void stream_close(Stream *stream);

// Clears the error, and readies the stream for the calling thread.
void stream_enter(Stream *stream);

// Fails the stream with a printf message, unless it has failed already.
#define STREAM_FAIL(stream, ...)                                                                   \
    ((stream)->failed ? (void)0                                                                    \
                      : ((stream)->failed = true, error_set(&(stream)->error, __VA_ARGS__)))

// Uninitialised memory, which the pool owns. A NULL pool means the stream's scratch. "Device"
// memory is the backend's, even on the CPU; it and matrices have READ_SLACK.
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

// Copies to the backend's memory. `host` may be reused on return.
void stream_write(Stream *stream, void *device, const void *host, size_t bytes);
// A copy in the scratch, on the host; it waits for the operations before it. NULL on failure.
void *stream_download(Stream *stream, const void *data, size_t count, size_t size);
// After this, other streams see what this one has written.
void stream_wait(Stream *stream);

// Rewinding gives back all that was taken from the scratch since the mark.
PoolMark stream_mark(const Stream *stream);
void stream_rewind(Stream *stream, PoolMark mark);
