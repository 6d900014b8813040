// What the unit tests share.
#pragma once

#include "base/util.h"
#include "kernels/stream.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static uint64_t random_state;

static inline void random_seed(uint64_t seed) {
    random_state = (seed + 1) * 0x9e3779b97f4a7c15U;
}

static inline double random_between(double low, double high) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return low + (high - low) * (double)(random_state >> 11) * 0x1p-53;
}

static inline int random_below(int limit) {
    return (int)random_between(0, limit);
}

static inline bool random_flag(void) {
    return random_below(2);
}

// Written so that NaN fails.
#define assert_near(value, expected, tolerance)                                                    \
    do {                                                                                           \
        double found_ = (value), wanted_ = (expected);                                             \
        if (!(fabs(found_ - wanted_) <= (tolerance)))                                              \
            fail_msg("found %.9g, expected %.9g", found_, wanted_);                                \
    } while (0)

static inline void assert_stream_ok(const Stream *stream) {
    if (stream->failed)
        fail_msg("%s", stream->error.message);
}

// Each CPU variant that runs here, the generic one first, and then the GPU or its stand-in.
static inline int open_backends(Backend backends[CPU_LEVEL_COUNT + 1]) {
    int count = 0;
    for (CpuLevel level = 0; level <= cpu_best_level(); level++)
        backends[count++] = cpu_backend(level);
    Error error;
    if (gpu_open(0, &backends[count++], &error) != GPU_READY)
        fail_msg("%s", error.message);
    return count;
}
