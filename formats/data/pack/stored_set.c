#include "formats/data/pack/stored_set.h"

#include "formats/data/arrays/array_checks.h"
#include "formats/data/common/source.h"

#include <string.h>

bool stored_set_read(PackFile *pack, const SetInfo *info, const ReaderOptions *options,
                     Arena *arena, StoredSet *set, Error *error) {
    const Shard *shard = &pack->shards[info->shard];
    const GroupInfo *group = &info->group_info;
    *set = (StoredSet){.info = *info,
                       .path = arena_printf(arena, error, "%s", shard->path),
                       .compression = shard->summary.compression,
                       .layout = shard->summary.layout,
                       .whole = {.input = group->input,
                                 .location = pack->name,
                                 .frames = info->frames,
                                 .atoms = group->atoms,
                                 .periodic = group->periodic,
                                 .type_names = shard->type_names,
                                 .type_count = shard->summary.type_count},
                       .arrays = ARENA_ARRAY(arena, Array, group->array_count, error),
                       .chunks = ARENA_ARRAY(arena, Chunk, group->array_count, error)};
    if (!set->path || !set->arrays || !set->chunks)
        return false;
    int count = 0;
    for (int i = 0; i < group->array_count; i++) {
        if (i > 0 && options && !source_wants(options, group->arrays[i].name))
            continue;
        Chunk *chunk = &set->chunks[count];
        Array *array = &set->arrays[count++];
        *array = group->arrays[i];
        array->name = arena_printf(arena, error, "%s", array->name);
        if (!array->name || !pack_file_read(pack, info, i, arena, chunk, error))
            return false;
        set->bytes += chunk->stored.size + info->frames * array_row_bytes(array);
    }
    set->whole.array_count = count - 1;
    return true;
}

bool stored_set_decode(StoredSet *set, Arena *arena, Error *error) {
    for (int i = 0; i <= set->whole.array_count; i++) {
        char path[PACK_PATH_SIZE];
        Array *array = &set->arrays[i];
        bool one_row = i == 0 && set->layout == LAYOUT_STANDARD;
        array->data = chunk_decode(one_row ? COMPRESSION_NONE : set->compression, &set->chunks[i],
                                   (one_row ? 1 : set->info.frames) * array_row_bytes(array),
                                   number_size(array->type), arena, error);
        if (!array->data)
            return FAIL_IN(error, "%s: %s", set->path,
                           one_row ? group_path(path, set->info.group, "type.raw")
                                   : set_path(path, &set->info, array->name));
    }
    return true;
}

Span stored_set_span(const StoredSet *set, const Run *run) {
    Span span = set->whole;
    span.system = run->system;
    span.path = run->path;
    span.first_frame = run->first_frame;
    span.frames = run->frames;
    span.array_count = 0;
    return span;
}

static bool check_span(const Span *span, Error *error) {
    for (size_t i = 0; i < (size_t)(span->same_types ? 1 : span->frames) * span->atoms; i++)
        if (span->types[i] < PADDING_TYPE || span->types[i] >= span->type_count) {
            error_set(error, "type %d is out of range", span->types[i]);
            return span_prefix_error(span, (int)(i / span->atoms), error);
        }
    for (int i = 0; i < span->array_count; i++) {
        int frame = 0;
        if (!array_check_finite(span, &span->arrays[i], &frame, error)) {
            error_prefix(error, "%s", span->arrays[i].name);
            return span_prefix_error(span, frame, error);
        }
    }
    return true;
}

bool stored_set_fill(const StoredSet *set, int row, Arena *arena, Span *span, Error *error) {
    bool one_row = set->layout == LAYOUT_STANDARD;
    span->types = (const int32_t *)set->arrays[0].data + (one_row ? 0 : (size_t)row * span->atoms);
    span->same_types =
        one_row || memcmp(span->types, span->types + span->atoms,
                          (span->frames - 1) * array_row_bytes(&set->arrays[0])) == 0;
    span->array_count = set->whole.array_count;
    span->arrays = arena_copy(arena, set->arrays + 1, span->array_count * sizeof(Array), error);
    if (!span->arrays)
        return false;
    for (Array *array = span->arrays; array < span->arrays + span->array_count; array++)
        array->data = (const char *)array->data + row * array_row_bytes(array);
    return check_span(span, error) && span_find_present(span, arena, error);
}
