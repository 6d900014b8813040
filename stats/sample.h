// A seeded sample of each system's frames: evenly spaced, from a start that depends on the seed and
// the system's path, so that a tree and its pack give the same frames.
#pragma once

#include "base/frames.h"

// Starts as zero but for the first three. The arena owns its memory.
typedef struct {
    int64_t frames; // of each system
    uint64_t seed;
    Arena *arena;
    int64_t *lengths; // of the systems
    int64_t system_count;
} Sample;

// Notes how long the batch's systems are. All batches must have been measured before any is
// thinned.
bool sample_measure(Sample *sample, const Batch *batch, Error *error);

// How many of a span's frames are in the sample. The span need not be loaded.
int64_t sample_count(const Sample *sample, const Span *span);

// Leaves only the sampled frames in a loaded batch's spans.
bool sample_thin(const Sample *sample, Batch *batch, Error *error);
