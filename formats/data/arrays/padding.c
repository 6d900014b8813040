#include "formats/data/arrays/padding.h"

#include "formats/data/arrays/array_table.h"

#include <string.h>

static const void *without_padding(const void *row, size_t atom_bytes, const int32_t *types,
                                   int atoms, Arena *arena, Error *error) {
    char *values = arena_alloc(arena, atoms, atom_bytes, error), *at = values;
    for (int atom = 0; values && atom < atoms; atom++)
        if (types[atom] != PADDING_TYPE)
            at = mempcpy(at, (const char *)row + atom * atom_bytes, atom_bytes);
    return values;
}

bool frame_without_padding(const Span *span, int frame, Arena *arena, Span *real, Error *error) {
    const int32_t *types = span_types(span, frame);
    *real = *span;
    real->first_frame += frame;
    real->frames = 1;
    real->types = types;
    for (int atom = 0; atom < span->atoms; atom++)
        real->atoms -= types[atom] == PADDING_TYPE;
    bool padded = real->atoms < span->atoms;
    if (padded)
        real->types = without_padding(types, sizeof *types, types, span->atoms, arena, error);
    real->arrays = arena_copy(arena, span->arrays, span->array_count * sizeof(Array), error);
    bool ok = real->types && real->arrays;
    for (int i = 0; ok && i < span->array_count; i++) {
        Array *array = &real->arrays[i];
        array->data = (const char *)array->data + frame * array_row_bytes(array);
        if (!padded || !array_is_per_atom(array, span->atoms))
            continue;
        array->data = without_padding(array->data, array_row_bytes(array) / span->atoms, types,
                                      span->atoms, arena, error);
        array->width = array->width / span->atoms * real->atoms;
        ok = array->data != NULL;
    }
    return ok;
}
