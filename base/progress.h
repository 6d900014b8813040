// How a long job tells its caller where it is.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    // Whether a report is wanted now. Working out the fraction can cost a pass over the folders.
    bool (*due)(void *context);
    // `fraction` is from 0 to 1, or negative while the total is unknown.
    void (*report)(void *context, int64_t frames, double fraction);
    void *context;
} Progress;
