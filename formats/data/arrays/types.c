#include "formats/data/arrays/types.h"

#include "base/text.h"
#include "base/util.h"
#include <string.h>

bool array_to_types(const Array *array, size_t count, int type_count, int32_t *types, int *frame,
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

bool check_type_name(const char *name, Error *error) {
    if (!*name || strlen(name) > MAX_TYPE_NAME)
        return FAIL(error, "a type's name must have 1 to %d bytes", MAX_TYPE_NAME);
    if (!text_is_printable(name) || strstr(name, "\xef\xbb\xbf") || strstr(name, "\xe2\x80\x8b"))
        return FAIL(error, "the name '%s' has invisible characters or is not UTF-8", name);
    if (strpbrk(name, ",;\"'[] "))
        return FAIL(error, "expected a bare type name, without quotes or separators, found '%s'",
                    name);
    return true;
}
