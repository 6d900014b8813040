// Streams data through a pipeline: batches are loaded and worked on in parallel, and taken in
// order.
#pragma once

#include "base/progress.h"
#include "formats/reader.h"
#include "stats/numbering.h"
#include "stats/sample.h"

typedef struct {
    Batch batch;
    const int32_t **numbers; // for each span, from its types to the numbering's
    int64_t atoms_so_far;    // in this batch and those before it
    int types_so_far;
    void *own; // for the work to hand to the taker
} StreamItem;

typedef struct {
    ReaderOptions data; // its batch_bytes is filled in, and its batch_atoms if that is 0
    Numbering *numbering;
    const Sample *sample; // NULL for all frames
    Progress progress;
} StreamSource;

typedef struct {
    void *context;
    size_t atom_bytes; // that the work takes from the batch's arena
    // Either may be NULL.
    bool (*work)(void *context, StreamItem *item, Worker *worker, Error *error);
    bool (*take)(void *context, StreamItem *item, Error *error);
} StreamSink;

bool stream_run(const StreamSource *source, const StreamSink *sink, Error *error);
