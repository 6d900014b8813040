#include "formats/frame_weights.h"

#include <strings.h>

const char *const WEIGHT_ARRAYS[] = {"numb_copy", "config_weight", "config_energy_weight",
                                     "weight",    "energy_weight", NULL};

static bool is_weight(const Array *array) {
    for (const char *const *name = WEIGHT_ARRAYS; array->width == 1 && *name; name++)
        if (strcasecmp(array->name, *name) == 0)
            return true;
    return false;
}

bool span_has_weights(const Span *span) {
    for (int i = 0; i < span->array_count; i++)
        if (is_weight(&span->arrays[i]))
            return true;
    return false;
}

bool frame_has_weight(const Span *span, int frame) {
    for (const Array *array = span->arrays; array < span->arrays + span->array_count; array++) {
        double weight = 1;
        if (is_weight(array))
            numbers_to_double(array->type, array->data, frame, 1, &weight);
        if (weight == 0)
            return false;
    }
    return true;
}
