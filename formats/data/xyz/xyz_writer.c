#include "formats/data/xyz/xyz_writer.h"

#include "base/util.h"
#include "formats/data/arrays/array_table.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool xyz_can_hold(const Span *frame, const Array *array) {
    static const char *const TAKEN[] = {"Lattice", "Properties", "pbc", "species", "pos", "forces"};
    bool ok = isalpha((unsigned char)array->name[0]);
    for (const char *at = array->name; *at; at++)
        ok &= isalnum((unsigned char)*at) || *at == '_';
    for (int i = 0; i < COUNT_OF(TAKEN); i++)
        ok &= strcasecmp(array->name, TAKEN[i]) != 0;
    bool is_matrix = strcmp(array->name, "stress") == 0; // ASE refuses any other width
    return ok && (!is_matrix || array->width == 9) &&
           (frame->periodic || strcmp(array->name, "box") != 0);
}

static bool is_real(const Array *array) {
    return number_code(array->type)[0] == 'f';
}

static void write_number(FILE *out, const Array *array, int64_t index) {
    char text[40];
    double value = 0;
    numbers_to_double(array->type, array->data, index, 1, &value);
    if (!is_real(array)) {
        fprintf(out, "%.0f", value);
        return;
    }
    snprintf(text, sizeof text, "%.*g", array->type == NUMBER_F64 ? 15 : 9, value);
    if (array->type == NUMBER_F64 && strtod(text, NULL) != value)
        snprintf(text, sizeof text, "%.17g", value);
    fputs_unlocked(text, out);
    if (!strpbrk(text, ".en")) // or it would be read as an integer
        fputs_unlocked(".0", out);
}

static void write_numbers(FILE *out, const Array *array, int64_t first, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (i)
            fputc_unlocked(' ', out);
        write_number(out, array, first + i);
    }
}

// A partly periodic frame gets its own cell back. Returns the array for Lattice, or NULL.
static const Array *find_cell(const Span *frame, const Array **pbc) {
    const Array *given = span_array(frame, GIVEN_BOX);
    *pbc = span_array(frame, GIVEN_PBC);
    if (frame->periodic && given && given->width == 9 && *pbc && (*pbc)->width == 3)
        return given;
    *pbc = NULL;
    return span_array(frame, "box");
}

static void write_pbc(FILE *out, const Span *frame, const Array *pbc) {
    double flags[3] = {frame->periodic, frame->periodic, frame->periodic};
    if (pbc)
        numbers_to_double(pbc->type, pbc->data, 0, 3, flags);
    fprintf(out, " pbc=\"%c %c %c\"\n", "FT"[flags[0] != 0], "FT"[flags[1] != 0],
            "FT"[flags[2] != 0]);
}

static const char *column_name(const Array *array) {
    const char *name = array_info(array->name)->xyz_column;
    return name ? name : array->name;
}

// Fills in the arrays that are columns, the positions first, and returns their count.
static int write_comment(FILE *out, const Span *frame, const Array **columns) {
    int count = 1;
    const Array *pbc = NULL, *cell = find_cell(frame, &pbc);
    columns[0] = span_array(frame, "coord");
    for (const Array *array = frame->arrays; array < frame->arrays + frame->array_count; array++) {
        if (array == columns[0] || array == pbc ||
            (array != cell && strcmp(array->name, "box") == 0) || !xyz_can_hold(frame, array))
            continue;
        if (array_is_per_atom(array, frame->atoms)) {
            columns[count++] = array;
            continue;
        }
        const char *quote = array->width > 1 ? "\"" : "";
        fprintf(out, "%s=%s", array == cell ? "Lattice" : array->name, quote);
        write_numbers(out, array, 0, array->width);
        fprintf(out, "%s ", quote);
    }
    fputs("Properties=species:S:1:pos:R:3", out);
    for (int i = 1; i < count; i++)
        fprintf(out, ":%s:%c:%" PRId64, column_name(columns[i]), is_real(columns[i]) ? 'R' : 'I',
                columns[i]->width / frame->atoms);
    write_pbc(out, frame, pbc);
    return count;
}

void xyz_write_frame(FILE *out, const Span *frame) {
    const Array *columns[MAX_ARRAYS + 1];
    fprintf(out, "%d\n", frame->atoms);
    int count = write_comment(out, frame, columns);
    for (int atom = 0; atom < frame->atoms; atom++) {
        fputs_unlocked(frame->type_names[frame->types[atom]], out);
        for (int i = 0; i < count; i++) {
            int64_t width = columns[i]->width / frame->atoms;
            fputc_unlocked(' ', out);
            write_numbers(out, columns[i], atom * width, width);
        }
        fputc_unlocked('\n', out);
    }
}
