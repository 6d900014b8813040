#include "formats/data/common/source.h"
#include "formats/data/arrays/array_table.h"

#include <string.h>

bool source_wants(const ReaderOptions *options, const char *array) {
    for (const char *const *name = options->arrays; name && *name; name++)
        if (keys_match(*name, array) && (strcmp(*name, array) == 0 || !array_is_checked(*name)))
            return true;
    return !options->arrays;
}

bool source_add_span(Batch *batch, const Span *span, size_t bytes, Error *error) {
    enum { SPAN_OVERHEAD = 1024 }; // so that many tiny systems also fill a batch
    batch->frames += span->frames;
    batch->atoms += (int64_t)span->frames * span->atoms;
    batch->bytes += bytes + SPAN_OVERHEAD;
    return ARENA_PUSH(&batch->arena, batch->spans, batch->span_count, *span, error);
}

const char **source_copy_names(Arena *arena, const char *const *names, int count, Error *error) {
    const char **copy = ARENA_ARRAY(arena, const char *, count, error);
    for (int i = 0; copy && i < count; i++) {
        copy[i] = arena_copy(arena, names[i], strlen(names[i]) + 1, error);
        if (!copy[i])
            return NULL;
    }
    return copy;
}

bool source_given_names(const ReaderOptions *options, Arena *arena, const char ***names, int *count,
                        Error *error) {
    const Names *given = options->type_map;
    *count = given->count ? given->count : MAX_TYPES;
    *names = given->count ? ARENA_ARRAY(arena, const char *, given->count, error) : NULL;
    for (int i = 0; *names && i < given->count; i++)
        (*names)[i] = given->names[i].text;
    return *names || !given->count;
}
