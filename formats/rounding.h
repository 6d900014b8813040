// Watches for energies that a short number type has rounded noticeably.
#pragma once

#include "base/frames.h"

#include <pthread.h>

// Starts as {.lock = PTHREAD_MUTEX_INITIALIZER}.
typedef struct {
    pthread_mutex_t lock;
    double worst; // in eV; 0 while there is nothing to say
    int64_t system, frame;
    Error warning; // about the first frame that is rounded so much
} Rounding;

// Looks at a loaded span. Any number of threads may.
void rounding_watch(Rounding *rounding, const Span *span);
