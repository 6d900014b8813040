#include "base/frames.h"

#include "base/util.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void batch_clear(Batch *batch) {
    // What an unusually large frame needed goes back to the budget.
    arena_reset(&batch->arena, 4 * batch->arena.block_bytes);
    *batch = (Batch){.arena = batch->arena};
}

const Span *batch_take_spans(Batch *batch) {
    const Span *spans = batch->spans;
    batch->spans = NULL;
    batch->span_count = 0;
    batch->frames = batch->atoms = 0;
    return spans;
}

bool batch_add_slice(Batch *batch, const Span *span, int first, int count, Error *error) {
    Span slice = *span;
    batch->frames += count;
    batch->atoms += (int64_t)count * span->atoms;
    return (count == span->frames ||
            span_slice(span, first, count, &batch->arena, &slice, error)) &&
           ARENA_PUSH(&batch->arena, batch->spans, batch->span_count, slice, error);
}

const Array *span_array(const Span *span, const char *name) {
    for (int i = 0; i < span->array_count; i++)
        if (strcmp(span->arrays[i].name, name) == 0)
            return &span->arrays[i];
    return NULL;
}

bool span_find_present(Span *span, Arena *arena, Error *error) {
    bool seen[1 + MAX_TYPES]; // padding comes first
    memset(seen, 0, 1 + span->type_count);
    size_t count = (size_t)span->atoms * (span->same_types ? 1 : span->frames);
    for (size_t i = 0; i < count; i++)
        seen[1 + span->types[i]] = true;
    int32_t *present = ARENA_ARRAY(arena, int32_t, MIN(count, (size_t)span->type_count), error);
    if (!present)
        return false;
    span->present = present;
    span->present_count = 0;
    for (int type = 0; type < span->type_count; type++)
        if (seen[1 + type])
            present[span->present_count++] = type;
    return true;
}

bool span_slice(const Span *span, int first, int count, Arena *arena, Span *out, Error *error) {
    *out = *span;
    out->first_frame += first;
    out->frames = count;
    out->types = span_types(span, first);
    out->arrays = arena_copy(arena, span->arrays, span->array_count * sizeof(Array), error);
    for (int i = 0; out->arrays && i < out->array_count; i++)
        out->arrays[i].data =
            (const char *)out->arrays[i].data + first * array_row_bytes(&out->arrays[i]);
    return out->arrays && span_find_present(out, arena, error);
}

const char *span_system(const Span *span, char *text, size_t size) {
    bool is_input = strcmp(span->path, ".") == 0;
    int length = (int)strlen(span->location);
    while (length > 0 && span->location[length - 1] == '/')
        length--;
    snprintf(text, size, "%.*s%s%s", length, span->location, is_input ? "" : "/",
             is_input ? "" : span->path);
    return text;
}

bool span_prefix_error(const Span *span, int frame, Error *error) {
    char text[sizeof error->message];
    return FAIL_IN(error, "%s, frame %" PRId64, span_system(span, text, sizeof text),
                   span->first_frame + frame);
}
