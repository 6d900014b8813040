#include "formats/data/common/source.h"

#include "base/util.h"
#include "formats/data/common/cell.h"

#include <string.h>
#include <strings.h>

typedef struct {
    const char *name;
    int values;
    bool per_atom, or_multiple;
} KnownArray;

static const KnownArray KNOWN_ARRAYS[] = {
    {"coord", 3, true, false},  {"box", 9, false, false},    {"energy", 1, false, false},
    {"force", 3, true, false},  {"virial", 9, false, false}, {"atom_ener", 1, true, false},
    {"fparam", 1, false, true}, {"aparam", 1, true, true},   {"real_atom_types", 1, true, false},
};

static const KnownArray *find_known(const char *name) {
    for (int i = 0; i < COUNT_OF(KNOWN_ARRAYS); i++)
        if (strcmp(KNOWN_ARRAYS[i].name, name) == 0)
            return &KNOWN_ARRAYS[i];
    return NULL;
}

bool source_knows(const char *array) {
    return find_known(array) != NULL;
}

static bool same_but_for_case(const char *a, const char *b) {
    return source_may_match(a, b) && strcasecmp(a, b) == 0;
}

bool source_is_key(const Array *array, const char *const *keys) {
    for (; array->width == 1 && *keys; keys++)
        if (same_but_for_case(array->name, *keys))
            return true;
    return false;
}

bool source_wants(const ReaderOptions *options, const char *array) {
    for (const char *const *name = options->arrays; name && *name; name++)
        if (same_but_for_case(*name, array) && (strcmp(*name, array) == 0 || !source_knows(*name)))
            return true;
    return !options->arrays;
}

int64_t source_expected_width(const char *array, int64_t atoms, bool *or_multiple) {
    const KnownArray *known = find_known(array);
    *or_multiple = known && known->or_multiple;
    return known ? known->values * (known->per_atom ? atoms : 1) : 0;
}

bool source_check_finite(const Span *span, const Array *array, int *frame, Error *error) {
    const KnownArray *known = find_known(array->name);
    if (!known || (!span->periodic && strcmp(array->name, "box") == 0))
        return true;
    size_t count = (size_t)span->frames * array->width;
    for (size_t at = 0; (at = numbers_find_nonfinite(array->type, array->data, at, count)) < count;
         at++) {
        *frame = (int)(at / array->width);
        double value = 0;
        numbers_to_double(array->type, array->data, at, 1, &value);
        if (!known->per_atom)
            return FAIL(error, "expected a finite number, found %g", value);
        int atom = (int)(at % array->width / (array->width / span->atoms));
        if (span_types(span, *frame)[atom] != PADDING_TYPE)
            return FAIL(error, "expected a finite number for atom %d, found %g", atom, value);
    }
    return true;
}

static bool check_volumes(const Span *span, const Array *box, int *frame, Error *error) {
    for (*frame = 0; span->periodic && *frame < span->frames; ++*frame) {
        double vectors[9];
        numbers_to_double(box->type, box->data, 9 * (size_t)*frame, 9, vectors);
        if (!cell_has_volume(vectors))
            return FAIL(error, "the cell has no volume; a system in open space needs a file named "
                               "nopbc, and an XYZ frame needs F in pbc for each open side");
    }
    return true;
}

bool source_check_values(const Span *span, const Array *array, int *frame, Error *error) {
    return source_check_finite(span, array, frame, error) &&
           (strcmp(array->name, "box") != 0 || check_volumes(span, array, frame, error));
}

bool source_check_cells(const Span *span, Error *error) {
    const Array *box = span_array(span, "box");
    int frame = 0;
    return !box || box->width != 9 || check_volumes(span, box, &frame, error) ||
           span_blame(span, frame, error);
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

bool source_read_types(const Array *array, size_t count, int type_count, int32_t *types, int *frame,
                       Error *error) {
    double values[256];
    for (size_t i = 0; i < count; i++) {
        if (i % COUNT_OF(values) == 0)
            numbers_to_double(array->type, array->data, i, MIN(count - i, 256), values);
        double type = values[i % COUNT_OF(values)];
        if (!(type >= PADDING_TYPE && type < type_count) || type != (int32_t)type) {
            *frame = (int)(i / array->width);
            return FAIL(error, "expected a type from -1 to %d for atom %d, found %g",
                        type_count - 1, (int)(i % array->width), type);
        }
        types[i] = (int32_t)type;
    }
    return true;
}
