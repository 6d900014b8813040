#include "pack/repeats/frame_values.h"

#include "base/files/temporary_file.h"
#include "base/util.h"
#include "formats/data/arrays/array_table.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

// From here on, two doubles that differ are further apart than the tolerance.
#define LARGE_VALUE 0x1p40

typedef struct {
    uint64_t offset;
    uint32_t atoms, shared, width;
} Place;

ValueFile value_file_new(bool with_labels, Budget *budget) {
    return (ValueFile){.with_labels = with_labels,
                       .places = disk_array_new(sizeof(Place), disk_array_share(budget), budget)};
}

void value_file_close(ValueFile *file) {
    if (file->file)
        fclose(file->file);
    disk_array_free(&file->places);
    *file = (ValueFile){0};
}

static bool is_compared(const ValueFile *file, const Span *span, const Array *array) {
    if (strcmp(array->name, "box") == 0)
        return span->periodic;
    return file->with_labels && strcmp(array->name, "coord") != 0;
}

static bool is_column(const Span *span, const Array *array) {
    return span->atoms && array_is_per_atom(array, span->atoms);
}

// Whether an array of unknown meaning may have a value for each atom, in their order.
static bool may_follow_atoms(const Span *span, const Array *array) {
    return !array_is_checked(array->name) &&
           (array->width >= span->atoms || array_is_on_selected_atoms(array, span->atoms));
}

// A large integer has more digits than its double.
static uint64_t hash_exactly(const Array *array, int64_t index, double value, uint64_t kind) {
    double parts[3] = {(double)index, isnan(value) ? NAN : value, 0};
    if (array->type == NUMBER_I64 || array->type == NUMBER_U64) {
        uint64_t bits = 0;
        memcpy(&bits, (const char *)array->data + index * sizeof bits, sizeof bits);
        __int128 whole = array->type == NUMBER_I64 ? (__int128)(int64_t)bits : (__int128)bits;
        parts[2] = (double)(whole - (__int128)value);
    }
    return XXH3_64bits_withSeed(parts, sizeof parts, kind);
}

// Spreads the array over `rows` rows that are `stride` apart. A value that is large or not finite
// matches only itself, so it goes into the kind instead.
static bool put_values(const Array *array, int rows, size_t stride, double *out, uint64_t *kind,
                       Arena *arena, Error *error) {
    double *values = ARENA_ARRAY(arena, double, array->width, error);
    if (!values)
        return false;
    numbers_to_double(array->type, array->data, 0, array->width, values);
    *kind = XXH3_64bits_withSeed(array->name, strlen(array->name), *kind + array->width);
    for (int64_t row = 0, at = 0, width = rows ? array->width / rows : 0; row < rows; row++)
        for (int64_t i = 0; i < width; i++, at++) {
            bool ordinary = fabs(values[at]) < LARGE_VALUE;
            if (!ordinary)
                *kind = hash_exactly(array, at, values[at], *kind);
            out[row * stride + i] = ordinary ? values[at] : 0;
        }
    return true;
}

static bool gather(const ValueFile *file, const Span *span, Arena *arena, FrameValues *frame,
                   uint64_t *kind, Error *error) {
    const Array *end = span->arrays + span->array_count;
    *frame = (FrameValues){.atoms = span->atoms, .width = ATOM_LABELS};
    bool keeps_order = false;
    for (const Array *array = span->arrays; array < end; array++) {
        if (!is_compared(file, span, array))
            continue;
        if (is_column(span, array))
            frame->width += array->width / span->atoms;
        else
            frame->shared += array->width;
        keeps_order |= !is_column(span, array) && may_follow_atoms(span, array);
    }
    frame->width += keeps_order;
    // The spare row keeps the starts of the columns in bounds where there are no atoms.
    frame->values = ARENA_ARRAY(arena, double, frame_value_count(frame) + ATOM_LABELS, error);
    if (!frame->values)
        return false;
    for (int atom = 0; keeps_order && atom < span->atoms; atom++)
        frame_atom(frame, atom)[frame->width - 1] = atom;
    double *shared = frame->values, *column = frame_atom(frame, 0) + ATOM_LABELS;
    bool ok = put_values(span_array(span, "coord"), span->atoms, frame->width,
                         frame_atom(frame, 0) + ATOM_POSITION, kind, arena, error);
    for (const Array *array = span->arrays; ok && array < end; array++) {
        if (!is_compared(file, span, array))
            continue;
        int rows = is_column(span, array) ? span->atoms : 1;
        double **next = is_column(span, array) ? &column : &shared;
        ok = put_values(array, rows, frame->width, *next, kind, arena, error);
        *next += array->width / rows;
    }
    return ok;
}

static size_t stored_size(const ValueFile *file) {
    return file->with_labels ? sizeof(double) : sizeof(float);
}

// Rounds the values to what is stored.
static bool store(ValueFile *file, FrameValues *frame, Arena *arena, Error *error) {
    size_t count = frame_value_count(frame);
    const void *stored = frame->values;
    if (!file->with_labels) {
        float *rounded = ARENA_ARRAY(arena, float, count, error);
        for (size_t i = 0; rounded && i < count; i++)
            frame->values[i] = rounded[i] = (float)frame->values[i];
        stored = rounded;
    }
    Place place = {.offset = file->bytes,
                   .atoms = frame->atoms,
                   .shared = frame->shared,
                   .width = frame->width};
    disk_array_set(&file->places, file->frames++, &place);
    file->bytes += count * stored_size(file);
    return stored && disk_array_check(&file->places, error) &&
           (file->file || (file->file = temporary_file_open(error))) &&
           temporary_file_write(file->file, stored, count * stored_size(file), error);
}

bool value_file_add(ValueFile *file, const Span *span, const int *numbers, Arena *arena,
                    FrameValues *frame, uint64_t *kind, Error *error) {
    *kind = 0;
    if (!gather(file, span, arena, frame, kind, error))
        return false;
    for (int atom = 0; atom < span->atoms; atom++) {
        int number = numbers[span->types[atom]];
        frame_atom(frame, atom)[ATOM_TYPE] = number;
        *kind += XXH3_64bits(&number, sizeof number);
    }
    return store(file, frame, arena, error);
}

bool value_file_read(ValueFile *file, int64_t number, Arena *arena, FrameValues *frame,
                     Error *error) {
    Place place;
    disk_array_get(&file->places, number, &place);
    *frame = (FrameValues){.atoms = place.atoms, .shared = place.shared, .width = place.width};
    size_t count = frame_value_count(frame);
    void *stored = arena_alloc(arena, count, stored_size(file), error);
    if (!stored || !disk_array_check(&file->places, error) ||
        !temporary_file_read(file->file, stored, count * stored_size(file), place.offset, error))
        return false;
    frame->values = file->with_labels ? stored : ARENA_ARRAY(arena, double, count, error);
    if (frame->values && !file->with_labels)
        numbers_to_double(NUMBER_F32, stored, 0, count, frame->values);
    return frame->values != NULL;
}
