// One thread's way into a backend. The first error sticks: after it, allocations give NULL and
// operations do nothing, so a forward pass checks only before it touches host memory itself.
#pragma once

#include "kernels/backend.h"

#include <pthread.h>

// Memory with one lifetime, in the backend and on the host. Threads may allocate from it at once.
typedef struct {
    Arena device, host;
    pthread_mutex_t lock;
} Store;

typedef struct {
    ArenaMark device, host;
} StoreMark;

struct Lane {
    Backend *backend;
    Store scratch;
    bool failed;
    Error error;
    double multiply_adds; // so far, in products and sums
    void *own;            // the backend's
};

// The backend and the budget must outlive the store or lane.
void store_init(Store *store, Backend *backend, Budget *host);
void store_reset(Store *store, size_t keep_bytes);
void store_recycle(Store *store, size_t keep_bytes);
void lane_init(Lane *lane, Backend *backend, Budget *host);
void lane_close(Lane *lane);

// Clears the error, and readies the lane for the calling thread.
void lane_enter(Lane *lane);

#define LANE_FAIL(lane, ...)                                                                       \
    ((lane)->failed ? (void)0 : ((lane)->failed = true, error_set(&(lane)->error, __VA_ARGS__)))

// Uninitialised memory. A NULL store means the lane's scratch.
void *lane_device(Lane *lane, Store *store, size_t count, size_t size);
void *lane_host(Lane *lane, Store *store, size_t count, size_t size);
Matrix lane_matrix(Lane *lane, Store *store, int rows, int columns);

// A copy in the backend's memory.
void *lane_upload(Lane *lane, Store *store, const void *data, size_t count, size_t size);
// The same for a matrix of doubles in C order, which it rounds to float32.
Matrix lane_upload_matrix(Lane *lane, Store *store, const double *values, int rows, int columns);
Weights lane_upload_weights(Lane *lane, Store *store, const double *values, int inputs,
                            int outputs);

void lane_write(Lane *lane, void *device, const void *host, size_t bytes);
// A copy in the scratch, on the host.
void *lane_download(Lane *lane, const void *data, size_t count, size_t size);
// After this, other lanes see what this one has written.
void lane_wait(Lane *lane);

StoreMark lane_mark(const Lane *lane);
void lane_rewind(Lane *lane, StoreMark mark);

void run_dense(Lane *lane, const Dense *dense);
void run_lookup(Lane *lane, const Lookup *lookup);
void run_segment_sum(Lane *lane, const SegmentSum *sum);
void run_gram(Lane *lane, const Gram *gram);
void run_normalize(Lane *lane, const Normalize *normalize);
void run_attention(Lane *lane, const Attention *attention);
void run_copy(Lane *lane, Rows from, Matrix to);
