#include "formats/data/common/frame_runs.h"

#include "base/text.h"
#include "base/util.h"
#include "formats/data/arrays/array_checks.h"
#include "formats/data/arrays/array_table.h"
#include "formats/data/common/frame_conversion.h"
#include "formats/data/common/system_source.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ARRAY_NAME = 100 };

// A system also ends where `find` stops, so a change here changes the names in users' lists.
enum { BYTES_PER_FIND = 1 << 20, FRAMES_PER_FIND = 1024 };

bool frame_array_name_is_usable(const char *name) {
    return *name && *name != '.' && strlen(name) <= MAX_ARRAY_NAME && !strchr(name, '/') &&
           text_is_printable(name);
}

Array *frame_array(const DecodedFrame *frame, const char *name) {
    Span span = frame_span(frame);
    return (Array *)span_array(&span, name);
}

// Also drops values that are not wanted. Of those, only a cell's are checked.
static bool check_array(const DecodedFrame *frame, const ReaderOptions *options, Array *array,
                        Error *error) {
    bool or_multiple = false;
    int64_t expected = array_expected_width(array->name, frame->atoms, &or_multiple);
    if (expected && (or_multiple ? array->width % expected != 0 : array->width != expected))
        return FAIL(error, "%s: expected %s%" PRId64 " value%s, found %" PRId64, array->name,
                    or_multiple ? "a multiple of " : "", expected, expected == 1 ? "" : "s",
                    array->width);
    Span span = frame_span(frame);
    bool wanted = array->data == frame->types || source_wants(options, array->name);
    if ((wanted || strcmp(array->name, "box") == 0) &&
        !array_check_values(&span, array, &(int){0}, error))
        return FAIL_IN(error, "%s", array->name);
    array->data = wanted ? array->data : NULL;
    return true;
}

static int compare_arrays(const void *a, const void *b) {
    return strcmp(((const Array *)a)->name, ((const Array *)b)->name);
}

// Padding needs the mixed-type layout.
static bool add_padded_types(DecodedFrame *frame, Arena *arena, Error *error) {
    bool padded = false;
    for (int i = 0; i < frame->atoms; i++)
        padded |= frame->types[i] == PADDING_TYPE;
    Array types = {
        .name = TYPES_ARRAY, .type = NUMBER_I32, .width = frame->atoms, .data = frame->types};
    return !padded || ARENA_PUSH(arena, frame->arrays, frame->array_count, types, error);
}

static bool complete_frame(DecodedFrame *frame, const ReaderOptions *options, int input,
                           FoundSystems *found, Error *error) {
    if (!frame_convert_for_deepmd(frame, options, options->inputs[input], found, error) ||
        !add_padded_types(frame, &found->arena, error))
        return false;
    qsort(frame->arrays, frame->array_count, sizeof(Array), compare_arrays);
    size_t bytes = 0;
    for (Array *array = frame->arrays; array < frame->arrays + frame->array_count; array++) {
        if (array > frame->arrays && compare_arrays(array - 1, array) == 0)
            return FAIL(error, "%s is given twice", array->name);
        if (!check_array(frame, options, array, error))
            return false;
        bytes += array_row_bytes(array);
    }
    return (bytes <= MAX_FRAME_BYTES && frame->array_count <= MAX_ARRAYS) ||
           FAIL(error, "a frame may have up to %d arrays and %zu MiB", MAX_ARRAYS,
                MAX_FRAME_BYTES / MIB);
}

static bool frames_agree(const DecodedFrame *a, const DecodedFrame *b) {
    bool same = a->atoms == b->atoms && a->periodic == b->periodic &&
                a->type_count == b->type_count && a->array_count == b->array_count &&
                memcmp(a->types, b->types, a->atoms * sizeof *a->types) == 0;
    for (int i = 0; same && a->type_names && i < a->type_count; i++)
        same = strcmp(a->type_names[i], b->type_names[i]) == 0;
    for (int i = 0; same && i < a->array_count; i++)
        same = a->arrays[i].type == b->arrays[i].type && a->arrays[i].width == b->arrays[i].width &&
               compare_arrays(&a->arrays[i], &b->arrays[i]) == 0;
    return same;
}

static bool gather_array(const DecodedFrame *frames, int index, const char *path, SystemSet *set,
                         Arena *arena, Error *error) {
    const Array *first = &frames->arrays[index];
    size_t bytes = array_row_bytes(first);
    SetArray *array = &set->arrays[set->array_count++];
    *array = (SetArray){.name = first->name,
                        .width = first->width,
                        .file = {.path = path,
                                 .rank = array_is_scalar(first->name) ? 1 : 2,
                                 .shape = {set->frames, first->width},
                                 .count = set->frames * first->width,
                                 .values = first->data}};
    npy_set_type(&array->file, first->type);
    set->frame_bytes += bytes;
    if (set->frames == 1)
        return true;
    char *values = arena_alloc(arena, set->frames, bytes, error);
    for (int i = 0; values && i < set->frames; i++)
        memcpy(values + i * bytes, frames[i].arrays[index].data, bytes);
    array->file.values = values;
    return values != NULL;
}

static bool add_system(const SystemFinder *finder, int input, const StoredFrame *stored,
                       const DecodedFrame *frames, int count, FoundSystems *found, Error *error) {
    Arena *arena = &found->arena;
    System system = {.input = input,
                     .path = finder->options->inputs[input],
                     .relative_path = arena_printf(arena, error, "%09" PRId64, stored->number),
                     .atoms = frames->atoms,
                     .types = frames->types,
                     .type_names = frames->type_names,
                     .type_count = frames->type_count,
                     .has_type_map = frames->type_names != NULL,
                     .periodic = frames->periodic,
                     .sets = ARENA_ARRAY(arena, SystemSet, 1, error),
                     .set_count = 1};
    SetArray *arrays = ARENA_ARRAY(arena, SetArray, frames->array_count, error);
    if (!system.relative_path || !system.sets || !arrays)
        return false;
    if (!finder_selects(finder, input, system.relative_path))
        return true;
    *system.sets = (SystemSet){.name = "set.000", .frames = count, .arrays = arrays};
    for (int i = 0; i < count; i++)
        system.sets->coord_file_bytes += stored[i].bytes;
    for (int i = 0; i < frames->array_count; i++) {
        system.mixed |= frames->arrays[i].data == frames->types;
        if (frames->arrays[i].data &&
            !gather_array(frames, i, system.path, system.sets, arena, error))
            return false;
    }
    if (system.mixed)
        system.types = ARENA_ZEROED(arena, int32_t, system.atoms, error);
    return system.types && ARENA_PUSH(arena, found->systems, found->count, system, error);
}

static bool prefix_frame(const char *path, const StoredFrame *stored, Error *error) {
    if (!stored->line)
        return FAIL_IN(error, "%s, frame %" PRId64, path, stored->number);
    return FAIL_IN(error, "%s, frame %" PRId64 " (from line %" PRId64 ")", path, stored->number,
                   stored->line);
}

static Next find(SystemFinder *finder, FoundSystems *found, Error *error) {
    FrameFinder *format = (FrameFinder *)finder;
    StoredFrame *frames = NULL;
    for (size_t bytes = 0; bytes < BYTES_PER_FIND && found->stored_count < FRAMES_PER_FIND;) {
        StoredFrame stored;
        const Next next = format->read(format, &stored, &found->arena, error);
        if (next == NEXT_END)
            break;
        if (next == NEXT_FAILED ||
            !ARENA_PUSH(&found->arena, frames, found->stored_count, stored, error))
            return NEXT_FAILED;
        bytes += stored.bytes;
    }
    found->stored = frames;
    return frames ? NEXT_READY : NEXT_END;
}

static bool scan(SystemFinder *finder, FoundSystems *found, Error *error) {
    FrameFinder *format = (FrameFinder *)finder;
    const int input = format->input;
    const StoredFrame *stored = found->stored;
    int count = found->stored_count;
    DecodedFrame *frames = ARENA_ZEROED(&found->arena, DecodedFrame, count, error);
    if (!frames)
        return false;
    for (int i = 0; i < count; i++) {
        if (stored[i].problem)
            error_set(error, "%s", stored[i].problem);
        else if (format->decode(format, &stored[i], found, &frames[i], error) &&
                 complete_frame(&frames[i], finder->options, input, found, error))
            continue;
        frames[i].atoms = 0;
        prefix_frame(finder->options->inputs[input], &stored[i], error);
        if (!finder_reject(finder, found, error))
            return false;
    }
    for (int first = 0, end = 1; first < count; first = end++) {
        if (!frames[first].atoms)
            continue;
        while (end < count && frames_agree(&frames[first], &frames[end]))
            end++;
        if (!add_system(finder, input, &stored[first], &frames[first], end - first, found, error))
            return false;
    }
    return true;
}

DataSource *frame_source_open(FrameFinder *finder, Error *error) {
    finder->base.find = find;
    finder->base.scan = scan;
    return system_source_open(&finder->base, error);
}
