#include "formats/data/xyz/xyz_decoding.h"
#include "formats/data/arrays/array_table.h"

#include <string.h>
#include <strings.h>

XyzField *xyz_take_next(XyzDecoding *decoding, bool is_column, const char *const *names,
                        int (*compare)(const char *, const char *), int *at) {
    for (; *at < decoding->header.count; ++*at) {
        XyzField *field = &decoding->header.fields[*at];
        for (int i = 0; !field->taken && !field->text == is_column && names[i]; i++)
            if (keys_may_match(field->name, names[i]) && compare(field->name, names[i]) == 0) {
                field->taken = true;
                return field;
            }
    }
    return NULL;
}

XyzField *xyz_take(XyzDecoding *decoding, bool is_column, const char *name) {
    return xyz_take_next(decoding, is_column, (const char *[]){name, NULL}, strcasecmp, &(int){0});
}

static void scale(double *values, int64_t count, double factor) {
    for (int64_t i = 0; factor != 1 && i < count; i++)
        values[i] *= factor;
}

bool xyz_add_pair(XyzDecoding *decoding, const char *name, double *values, int64_t count,
                  double factor) {
    DecodedFrame *frame = decoding->frame;
    Array array = {.name = name, .type = NUMBER_F64, .width = count, .data = values};
    scale(values, count, factor);
    return ARENA_PUSH(&decoding->found->arena, frame->arrays, frame->array_count, array,
                      decoding->error);
}

bool xyz_add_column(XyzDecoding *decoding, const char *name, XyzField *column, double factor) {
    DecodedFrame *frame = decoding->frame;
    Arena *arena = &decoding->found->arena;
    column->factor = factor;
    if (factor != 1)
        column->kind = 'R';
    NumberType type = column->kind == 'R'   ? NUMBER_F64
                      : column->kind == 'I' ? NUMBER_I64
                                            : NUMBER_BOOL;
    Array array = {
        .name = name, .type = type, .width = (int64_t)frame->atoms * column->width, .data = NULL};
    bool needed = array.width == 1 || (frame_has_open_side(frame) && strcmp(name, "coord") == 0) ||
                  source_wants(decoding->file->options, name);
    if (needed && !(array.data = column->out =
                        arena_alloc(arena, array_row_bytes(&array), 1, decoding->error)))
        return false;
    return ARENA_PUSH(arena, frame->arrays, frame->array_count, array, decoding->error);
}

bool xyz_add_vectors(XyzDecoding *decoding, const char *name, XyzField *column, double factor) {
    if (column->kind != 'R' || column->width != 3)
        return FAIL(decoding->error, "Properties: expected %s:R:3, found %s:%c:%d", column->name,
                    column->name, column->kind, column->width);
    return xyz_add_column(decoding, name, column, factor);
}

double *xyz_read_numbers(XyzDecoding *decoding, const XyzField *field, int expected,
                         bool is_tensor) {
    static const int VOIGT[9] = {0, 5, 4, 5, 1, 3, 4, 3, 2};
    Arena *arena = &decoding->found->arena;
    double *numbers = NULL;
    int64_t count = 0;
    if (!xyz_value_numbers(field->text, arena, &numbers, &count, decoding->error))
        return NULL;
    if (count == expected)
        return numbers;
    if (!is_tensor || count != 6) {
        error_set(decoding->error, "%s: expected %s%d number%s, found '%.200s'", field->name,
                  is_tensor ? "6 or " : "", expected, expected == 1 ? "" : "s", field->text);
        return NULL;
    }
    double *matrix = ARENA_ARRAY(arena, double, 9, decoding->error);
    for (int i = 0; matrix && i < 9; i++)
        matrix[i] = numbers[VOIGT[i]];
    return matrix;
}

void xyz_scale_columns(const XyzHeader *header, int atoms) {
    for (const XyzField *column = header->fields + header->first_column;
         column < header->fields + header->count; column++)
        if (column->out)
            scale(column->out, (int64_t)atoms * column->width, column->factor);
}
