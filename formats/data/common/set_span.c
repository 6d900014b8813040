#include "formats/data/common/set_span.h"

#include "formats/data/arrays/array_checks.h"
#include "formats/data/arrays/array_table.h"
#include "formats/data/arrays/types.h"
#include "formats/data/common/source.h"

#include <inttypes.h>
#include <string.h>

static bool prefix_file(const PendingSpan *pending, int array, int frame, Error *error) {
    return FAIL_IN(error, "%s, frame %" PRId64, pending->files[array].path,
                   pending->first_frame + frame);
}

// Turns the real_atom_types array, which is the last one, into the span's types.
static bool load_mixed_types(Span *span, const PendingSpan *pending, Arena *arena, Error *error) {
    const Array *array = &span->arrays[--span->array_count];
    size_t count = (size_t)span->frames * span->atoms;
    int32_t *types = ARENA_ARRAY(arena, int32_t, count, error);
    int frame = 0;
    span->types = types;
    return types && (array_to_types(array, count, span->type_count, types, &frame, error) ||
                     prefix_file(pending, span->array_count, frame, error));
}

static bool read_array(const NpyFile *file, int64_t first_frame, int frames, Array *array,
                       Arena *arena, Error *error) {
    void *data = arena_alloc(arena, frames, array_row_bytes(array), error);
    array->data = data;
    return data && npy_read(file, first_frame * array->width, frames * array->width, data, error);
}

bool set_span_load(Span *span, const PendingSpan *pending, Arena *arena, Error *error) {
    for (int i = 0; i < span->array_count; i++)
        if (!span->arrays[i].data && !read_array(&pending->files[i], pending->first_frame,
                                                 span->frames, &span->arrays[i], arena, error))
            return false;
    if (!span->same_types && !load_mixed_types(span, pending, arena, error))
        return false;
    for (int i = 0; i < span->array_count; i++) {
        int frame = 0;
        if (!array_check_values(span, &span->arrays[i], &frame, error))
            return prefix_file(pending, i, frame, error);
    }
    return span_find_present(span, arena, error);
}

// Only a plain file can be read once the system is gone.
static bool add_array(const SetArray *from, Span *span, PendingSpan *pending, Arena *arena,
                      Error *error) {
    Array *array = &span->arrays[span->array_count];
    NpyFile *file = &pending->files[span->array_count++];
    *array = (Array){.type = from->file.type, .width = from->width};
    *file = from->file;
    array->name = arena_copy(arena, from->name, strlen(from->name) + 1, error);
    file->path = arena_copy(arena, file->path, strlen(file->path) + 1, error);
    return array->name && file->path &&
           ((!file->values && !file->read) ||
            read_array(file, pending->first_frame, span->frames, array, arena, error));
}

static bool add_arrays(const SystemSet *set, Span *span, PendingSpan *pending, Arena *arena,
                       Error *error) {
    span->arrays = ARENA_ARRAY(arena, Array, set->array_count, error);
    pending->files = ARENA_ARRAY(arena, NpyFile, set->array_count, error);
    if (!span->arrays || !pending->files)
        return false;
    const SetArray *types = NULL;
    for (const SetArray *array = set->arrays; array < set->arrays + set->array_count; array++) {
        if (strcmp(array->name, TYPES_ARRAY) == 0)
            types = array;
        else if (array->width && !add_array(array, span, pending, arena, error))
            return false;
    }
    return !types || add_array(types, span, pending, arena, error);
}

bool set_span_lay_out(const System *system, const SystemSet *set, int64_t first_frame, int frames,
                      Arena *arena, Span *span, PendingSpan *pending, Error *error) {
    *span = (Span){.input = system->input,
                   .frames = frames,
                   .atoms = system->atoms,
                   .periodic = system->periodic,
                   .type_count = system->type_count,
                   .same_types = !system->mixed};
    pending->first_frame = first_frame;
    if (span->same_types)
        span->types = arena_copy(arena, system->types, system->atoms * sizeof(int32_t), error);
    if (system->type_names)
        span->type_names = source_copy_names(arena, system->type_names, span->type_count, error);
    return (span->types || !span->same_types) && (span->type_names || !system->type_names) &&
           add_arrays(set, span, pending, arena, error);
}
