// What the reader looks for in loaded frames, whatever their source: atoms that are too close,
// energies that were rounded, and labels that only some frames have.
#pragma once

#include "formats/data/reader.h"

#include <pthread.h>

enum { COUNTED_LABELS = 3 };

typedef struct {
    const char *file; // NULL unless the frames are of one file of single frames
    int64_t frames, labelled[COUNTED_LABELS];
} LabelCounts;

typedef struct BatchWarnings BatchWarnings;

// Starts as {.options = ..., .lock = PTHREAD_MUTEX_INITIALIZER}.
typedef struct {
    const ReaderOptions *options;
    pthread_mutex_t lock;
    int64_t next_batch;     // whose warnings are due
    BatchWarnings *waiting; // of later batches, in order
    bool rounding_told;
    LabelCounts of_file, in_all;
} FrameChecks;

// Takes each batch once, on any thread, and may leave frames out of it. Warnings go out in the
// order of the batches' numbers, which count from 0. `file` is as in LabelCounts.
bool frame_checks_run(FrameChecks *checks, Batch *batch, int64_t number, const char *file,
                      Error *error);

// If all was read, warns of what only the whole shows. Always call it.
void frame_checks_finish(FrameChecks *checks, bool complete);
