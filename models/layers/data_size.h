// How much data a run has met so far, which says whether tables are worth building. It follows from
// the order of the data alone, so results do not depend on threads or memory.
#pragma once

#include <stdint.h>

typedef struct {
    int64_t atoms;
    int types;
} DataSize;
