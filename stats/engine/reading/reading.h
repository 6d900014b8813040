// One reading of the data, through a pipeline: batches are loaded and worked on in parallel, and
// taken in order.
#pragma once

#include "base/progress.h"
#include "formats/data/reader.h"
#include "stats/engine/reading/sample.h"
#include "stats/engine/state/journal.h"
#include "stats/engine/state/numbering.h"

enum { SEARCH_ATOM_BYTES = 128 }; // about what a search for neighbours takes

// For ReaderOptions.arrays, to read only types.
extern const char *const NO_ARRAYS[];

typedef struct {
    Batch batch;
    const int32_t **numbers; // for each span, from its types to the numbering's
    ReadPosition position;   // with this batch and those before it
    void *own;               // what `work` hands to `take`
} BatchItem;

typedef struct {
    ReaderOptions data; // its batch_bytes is filled in, and its batch_atoms if that is 0
    Numbering *numbering;
    Sample *sample;   // NULL for all frames
    Journal *journal; // may be NULL
    Progress progress;
} ReadingSpec;

typedef struct {
    void *context;
    size_t atom_bytes; // that the work takes while it has the batch
    // Either may be NULL. Many threads work at once; the caller of reading_run takes, in order.
    // To end the reading early, `take` fails with ERROR_ENOUGH.
    bool (*work)(void *context, BatchItem *item, Worker *worker, Error *error);
    bool (*take)(void *context, BatchItem *item, Error *error);
    StateCodec codec; // of what `take` adds up; needed only with a journal
} Reduction;

// With a journal, it first replays what that holds, and reads only the rest.
bool reading_run(const ReadingSpec *spec, const Reduction *reduction, Error *error);
