#include "formats/data/arrays/array_checks.h"

#include "formats/data/arrays/array_table.h"
#include "formats/data/arrays/cell.h"
#include <string.h>

bool array_check_finite(const Span *span, const Array *array, int *frame, Error *error) {
    const ArrayInfo *info = array_info(array->name);
    if (!info->is_checked || (!span->periodic && strcmp(array->name, "box") == 0))
        return true;
    size_t count = (size_t)span->frames * array->width;
    for (size_t at = 0; (at = numbers_find_nonfinite(array->type, array->data, at, count)) < count;
         at++) {
        *frame = (int)(at / array->width);
        double value = 0;
        numbers_to_double(array->type, array->data, at, 1, &value);
        if (!info->per_atom)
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

bool array_check_values(const Span *span, const Array *array, int *frame, Error *error) {
    return array_check_finite(span, array, frame, error) &&
           (strcmp(array->name, "box") != 0 || check_volumes(span, array, frame, error));
}

bool span_check_cells(const Span *span, Error *error) {
    const Array *box = span_array(span, "box");
    int frame = 0;
    return !box || box->width != 9 || check_volumes(span, box, &frame, error) ||
           span_prefix_error(span, frame, error);
}
