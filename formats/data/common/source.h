// What each kind of input implements for the reader.
#pragma once

#include "formats/data/reader.h"

typedef struct Source Source;

struct Source {
    // Adds spans to an empty batch and sets its `load`, which must not need the source.
    Next (*next)(Source *source, Batch *batch, Error *error);
    void (*close)(Source *source);
    int64_t system_count; // so far; a span's `system` counts from 0 in each source
};

// Whether two names may differ only in case, by their first letters. That saves most comparisons,
// of which each XYZ frame needs dozens.
static inline bool source_may_match(const char *a, const char *b) {
    return ((*a ^ *b) & ~0x20) == 0;
}

// Names that are not DeePMD-kit's own match in any case, since they may be keys of an XYZ file.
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

// Converts `count` types, in rows of the array's width, which may include padding. On failure,
// `*frame` is the bad row.
bool source_read_types(const Array *array, size_t count, int type_count, int32_t *types, int *frame,
                       Error *error);

// Whether DeePMD-kit gives this array a meaning that we check.
bool source_knows(const char *array);

// Whether the array has one value a frame, and one of these names in any case. They end in NULL.
bool source_is_key(const Array *array, const char *const *keys);

// Checks that the array, if it is one that DeePMD-kit knows, has finite values in all frames of the
// span. On failure, `*frame` is the first bad one.
bool source_check_finite(const Span *span, const Array *array, int *frame, Error *error);

// The same, and that periodic cells have a volume.
bool source_check_values(const Span *span, const Array *array, int *frame, Error *error);

// Only the latter, with a message that names the frame. It is for the frames of a pack that are
// chosen, since older packs can hold such cells, and must still verify and unpack.
bool source_check_cells(const Span *span, Error *error);

// The width that DeePMD-kit needs for this array: exactly that, or a multiple where it says so.
// 0 for an array that it does not know.
int64_t source_expected_width(const char *array, int64_t atoms, bool *or_multiple);
