#include "base/trees/json.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>

json_t *json_number_or_null(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_text(const char *text) {
    json_t *value = json_string(text);
    char *escaped = NULL;
    size_t length = 0;
    FILE *stream = value ? NULL : open_memstream(&escaped, &length);
    if (stream) {
        text_write_printable(stream, text);
        fclose(stream);
        value = json_string(escaped);
        free(escaped);
    }
    return value;
}

json_t *json_appended(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

bool json_write(json_t *value, FILE *out, Error *error) {
    if (!value)
        return FAIL_NO_MEMORY(error);
    json_dumpf(value, out, JSON_INDENT(1)); // the stream keeps any error
    fputc('\n', out);
    json_decref(value);
    return true;
}
