// What each kind of input implements for the reader.
#pragma once

#include "base/pipeline.h"
#include "formats/data/common/reader_options.h"

typedef struct DataSource DataSource;

struct DataSource {
    // Adds spans to an empty batch and sets its `load`, which must not need the source.
    Next (*next)(DataSource *source, Batch *batch, Error *error);
    void (*close)(DataSource *source);
    int64_t system_count; // so far; a span's `system` counts from 0 in each source
};

// Whether the options ask for the array. Names that are not DeePMD-kit's own match in any case,
// since they may be keys of an XYZ file.
bool source_wants(const ReaderOptions *options, const char *array);

static inline bool source_batch_is_full(const ReaderOptions *options, const Batch *batch) {
    return batch->atoms >= options->batch_atoms || batch->bytes >= options->batch_bytes;
}

// Calls one of the options' callbacks, unless it is NULL.
static inline void source_tell(const ReaderOptions *options, void (*callback)(void *, const char *),
                               const char *message) {
    if (callback)
        callback(options->context, message);
}

// Appends the span and counts it. `bytes` is what loading it will take.
bool source_add_span(Batch *batch, const Span *span, size_t bytes, Error *error);

// Copies `count` names into the arena. NULL on failure.
const char **source_copy_names(Arena *arena, const char *const *names, int count, Error *error);

// The names of --type-map, for types that have none. Without that option, `*names` is NULL and
// `*count` is MAX_TYPES. The list belongs to the arena.
bool source_given_names(const ReaderOptions *options, Arena *arena, const char ***names, int *count,
                        Error *error);
