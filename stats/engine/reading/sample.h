// A seeded sample of each system's frames: evenly spaced, from a start that depends on the seed and
// the system's path, so that a tree and its pack give the same frames.
#pragma once

#include "base/files/disk_array.h"
#include "base/frames.h"

#include <pthread.h>

// Any number of threads may use it.
typedef struct {
    int64_t frames; // of each system
    uint64_t seed;
    DiskArray lengths; // of the systems
    pthread_mutex_t lock;
} Sample;

Sample sample_new(int64_t frames, uint64_t seed, Budget *budget);
// Accepts a sample that is all zero.
void sample_free(Sample *sample);

// Notes how long the batch's systems are. All batches must have been measured before any is
// thinned.
bool sample_measure(Sample *sample, const Batch *batch, Error *error);

// How many of a span's frames are in the sample. The span need not be loaded. A failure shows
// when a batch is thinned, and in sample_check.
int64_t sample_count(Sample *sample, const Span *span);

bool sample_check(Sample *sample, Error *error);

// Leaves only the sampled frames in a loaded batch's spans.
bool sample_thin(Sample *sample, Batch *batch, Error *error);
