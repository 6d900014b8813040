#include "pack/repeats.h"

#include "base/temporary_file.h"
#include "base/util.h"
#include "formats/pack/array_kinds.h"
#include "pack/real_frame.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { KEYS = 4, ATOM_START = 4 }; // an atom's values begin with its type and position

// The magnitudes of each row add up to 1, so a projection moves no further than a coordinate.
// They are askew so that the atoms of a crystal's plane do not tie.
static const double DIRECTIONS[KEYS][3] = {{0.4273, 0.3319, 0.2408},
                                           {-0.2851, 0.4637, 0.2512},
                                           {0.2203, -0.2969, 0.4828},
                                           {-0.3907, -0.2371, -0.3722}};

// A frame's values are floats in a file: `shared` of the frame, then `width` for each atom.
typedef struct {
    uint64_t kind; // a hash of what must agree exactly
    double keys[KEYS];
    double slack; // how far the values and keys of a match may be
    uint64_t offset;
    uint32_t frame, atoms, shared, width;
} Print;

static int compare_prints(const void *first, const void *second) {
    const Print *a = first, *b = second;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->keys[0] != b->keys[0])
        return a->keys[0] < b->keys[0] ? -1 : 1;
    return (a->frame > b->frame) - (a->frame < b->frame);
}

void repeats_init(Repeats *repeats, bool with_labels, Budget *budget) {
    Arena arena = {.budget = budget, .block_bytes = 64 * KIB};
    *repeats = (Repeats){
        .with_labels = with_labels,
        .arena = arena,
        .scratch = arena,
        .types.arena = &repeats->arena,
        .sort = {.arena = &repeats->arena, .size = sizeof(Print), .compare = compare_prints}};
}

void repeats_close(Repeats *repeats) {
    disk_sort_close(&repeats->sort);
    if (repeats->values)
        fclose(repeats->values);
    arena_free(&repeats->arena);
    arena_free(&repeats->scratch);
}

int repeats_type(Repeats *repeats, const Span *span, int type, Error *error) {
    char number[16];
    if (span->type_names)
        return names_add(&repeats->types, span->type_names[type], error);
    snprintf(number, sizeof number, "%d", type);
    return names_add(&repeats->types, number, error);
}

static double project(const float *atom, int key) {
    const double *direction = DIRECTIONS[key];
    return direction[0] * atom[1] + direction[1] * atom[2] + direction[2] * atom[3];
}

// The outermost atom spreads the keys of large frames; the mean sees every atom; and folding it
// tells frames apart that were all centred on one point.
static void find_keys(const float *atoms, Print *print) {
    double reach = 0;
    for (int key = 0; key < KEYS; key++) {
        double sum = 0, most = print->atoms ? -INFINITY : 0;
        for (const float *atom = atoms; atom < atoms + (size_t)print->atoms * print->width;
             atom += print->width) {
            double along = project(atom, key);
            sum += fabs(along - atom[0]);
            most = MAX(most, along);
            reach = MAX(reach, fabsf(atom[1 + key % 3]));
        }
        print->keys[key] = (most + sum / MAX(print->atoms, 1)) / 2;
    }
    print->slack = 1.01 * (REPEAT_TOLERANCE + 2 * FLT_EPSILON * reach);
}

static bool is_compared(const Repeats *repeats, const Span *frame, const Array *array) {
    if (strcmp(array->name, "box") == 0)
        return frame->periodic;
    return repeats->with_labels && strcmp(array->name, "coord") != 0;
}

// Spreads the array over `rows` rows that are `stride` apart.
static bool put_values(const Array *array, int rows, size_t stride, float *out, Arena *arena,
                       Error *error) {
    double *values = ARENA_ARRAY(arena, double, array->width, error);
    if (!values)
        return false;
    numbers_to_double(array->type, array->data, 0, array->width, values);
    for (int row = 0; row < rows; row++)
        for (int64_t i = 0; i < array->width / rows; i++, values++)
            out[row * stride + i] = (float)CLAMP(*values, -FLT_MAX, FLT_MAX);
    return true;
}

static bool is_column(const Span *frame, const Array *array) {
    return frame->atoms && array_is_per_atom(array, frame->atoms);
}

static void measure(const Repeats *repeats, const Span *frame, Print *print) {
    *print = (Print){.frame = (uint32_t)repeats->frames,
                     .offset = repeats->value_bytes,
                     .atoms = frame->atoms,
                     .width = ATOM_START};
    for (const Array *array = frame->arrays; array < frame->arrays + frame->array_count; array++) {
        if (!is_compared(repeats, frame, array))
            continue;
        print->kind += XXH3_64bits_withSeed(array->name, strlen(array->name), array->width);
        if (is_column(frame, array))
            print->width += array->width / frame->atoms;
        else
            print->shared += array->width;
    }
}

static size_t value_count(const Print *print) {
    return print->shared + (size_t)print->atoms * print->width;
}

static bool add_frame(Repeats *repeats, const Span *frame, const int *numbers, Error *error) {
    Arena *arena = &repeats->scratch;
    Print print;
    measure(repeats, frame, &print);
    float *values = ARENA_ARRAY(arena, float, value_count(&print), error);
    if (!values)
        return false;
    float *shared = values, *atoms = values + print.shared, *column = atoms + ATOM_START;
    for (int atom = 0; atom < frame->atoms; atom++) {
        int number = numbers[frame->types[atom]];
        atoms[(size_t)atom * print.width] = (float)number;
        print.kind += XXH3_64bits(&number, sizeof number);
    }
    bool ok =
        put_values(span_array(frame, "coord"), frame->atoms, print.width, atoms + 1, arena, error);
    for (const Array *array = frame->arrays; ok && array < frame->arrays + frame->array_count;
         array++) {
        if (!is_compared(repeats, frame, array))
            continue;
        int rows = is_column(frame, array) ? frame->atoms : 1;
        float **next = is_column(frame, array) ? &column : &shared;
        ok = put_values(array, rows, print.width, *next, arena, error);
        *next += array->width / rows;
    }
    if (!ok)
        return false;
    find_keys(atoms, &print);
    repeats->frames++;
    repeats->value_bytes += value_count(&print) * sizeof *values;
    return temporary_file_write(repeats->values, values, value_count(&print) * sizeof *values,
                                error) &&
           disk_sort_add(&repeats->sort, &print, error);
}

bool repeats_add(Repeats *repeats, const Span *span, Error *error) {
    int numbers[MAX_TYPES];
    if (repeats->frames + span->frames > UINT32_MAX)
        return FAIL(error, "repeats can be sought in at most %u frames", UINT32_MAX);
    if (!repeats->values)
        repeats->values = temporary_file_open(error);
    bool ok = repeats->values != NULL;
    for (int i = 0; ok && i < span->present_count; i++) {
        numbers[span->present[i]] = repeats_type(repeats, span, span->present[i], error);
        ok = numbers[span->present[i]] >= 0;
    }
    for (int frame = 0; ok && frame < span->frames; frame++) {
        Span real;
        arena_reset(&repeats->scratch, MIB);
        ok = real_frame(span, frame, &repeats->scratch, &real, error) &&
             add_frame(repeats, &real, numbers, error);
    }
    return ok;
}

int64_t repeats_first(Repeats *repeats, int64_t frame) {
    uint32_t *earlier = repeats->earlier;
    while (earlier[frame] != frame)
        frame = earlier[frame] = earlier[earlier[frame]];
    return frame;
}

void repeats_join(Repeats *repeats, int64_t a, int64_t b) {
    a = repeats_first(repeats, a);
    b = repeats_first(repeats, b);
    repeats->earlier[MAX(a, b)] = (uint32_t)MIN(a, b);
}

static bool are_close(const float *a, const float *b, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!(fabs((double)a[i] - b[i]) <= REPEAT_TOLERANCE + FLT_EPSILON * fabsf(a[i])))
            return false;
    return true;
}

static int compare_atoms(const void *a, const void *b) {
    double x = project(a, 0), y = project(b, 0);
    return (x > y) - (x < y);
}

// Whether each atom of `a` has its own partner in `b`. Sorts both, and spoils `b`.
static bool pair_atoms(float *a, float *b, const Print *print) {
    size_t width = print->width;
    qsort(a, print->atoms, width * sizeof *a, compare_atoms);
    qsort(b, print->atoms, width * sizeof *b, compare_atoms);
    const float *end = b + print->atoms * width;
    for (const float *atom = a; atom < a + print->atoms * width; atom += width) {
        float *partner = b;
        while (partner < end && !are_close(atom, partner, width)) {
            if (project(partner, 0) > project(atom, 0) + print->slack)
                return false;
            partner += width;
        }
        if (partner == end)
            return false;
        partner[0] = NAN; // taken
        while (b < end && isnan(b[0]))
            b += width;
    }
    return true;
}

static bool compare_frames(Repeats *repeats, const Print *a, const Print *b, bool *same,
                           Error *error) {
    size_t count = value_count(a);
    arena_reset(&repeats->scratch, MIB);
    float *x = ARENA_ARRAY(&repeats->scratch, float, 2 * count, error);
    if (!x || !temporary_file_read(repeats->values, x, count * sizeof *x, a->offset, error) ||
        !temporary_file_read(repeats->values, x + count, count * sizeof *x, b->offset, error))
        return false;
    float *y = x + count;
    *same = memcmp(x, y, count * sizeof *x) == 0 ||
            (are_close(x, y, a->shared) && pair_atoms(x + a->shared, y + a->shared, a));
    return true;
}

static bool may_match(const Print *a, const Print *b) {
    for (int key = KEYS - 1; key >= 0; key--)
        if (fabs(a->keys[key] - b->keys[key]) > a->slack)
            return false;
    return a->atoms == b->atoms && a->shared == b->shared && a->width == b->width;
}

// The frames that a later one may still match.
typedef struct {
    Print *prints;
    size_t first, end, room;
} Window;

static bool widen(Window *window, const Print *print, Arena *arena, Error *error) {
    if (window->end == window->room) {
        size_t count = window->end - window->first;
        Print *prints = window->prints;
        if (2 * count >= window->room) {
            window->room = MAX(2 * window->room, 64);
            prints = ARENA_ARRAY(arena, Print, window->room, error);
        }
        if (!prints)
            return false;
        if (count)
            memmove(prints, window->prints + window->first, count * sizeof *prints);
        *window = (Window){prints, 0, count, window->room};
    }
    window->prints[window->end++] = *print;
    return true;
}

static bool match(Repeats *repeats, Window *window, const Print *print, Error *error) {
    while (window->first < window->end &&
           (window->prints[window->first].kind != print->kind ||
            window->prints[window->first].keys[0] < print->keys[0] - print->slack))
        window->first++;
    for (size_t i = window->end; i-- > window->first;) {
        const Print *other = &window->prints[i];
        bool same = false;
        if (!may_match(print, other) ||
            repeats_first(repeats, print->frame) == repeats_first(repeats, other->frame))
            continue;
        if (!compare_frames(repeats, print, other, &same, error))
            return false;
        if (!same)
            continue;
        repeats_join(repeats, print->frame, other->frame);
        // The other one stands for a copy, so that many copies do not take quadratic time.
        if (print->keys[0] - other->keys[0] < 1e-12 &&
            fabs(print->keys[1] - other->keys[1]) < 1e-12)
            return true;
    }
    return widen(window, print, &repeats->arena, error);
}

bool repeats_find(Repeats *repeats, Error *error) {
    repeats->earlier = ARENA_ARRAY(&repeats->arena, uint32_t, repeats->frames, error);
    if (!repeats->earlier)
        return false;
    for (int64_t frame = 0; frame < repeats->frames; frame++)
        repeats->earlier[frame] = (uint32_t)frame;
    Window window = {0};
    Next next = NEXT_READY;
    for (Print print; (next = disk_sort_next(&repeats->sort, &print, error)) == NEXT_READY;)
        if (!match(repeats, &window, &print, error))
            return false;
    return next == NEXT_END;
}
