#include "formats/data/arrays/frame_weights.h"

#include "base/util.h"
#include "formats/data/arrays/array_table.h"

#include <string.h>

#define OF_FRAME "config_weight", "weight"
#define OF_ENERGY OF_FRAME, "config_energy_weight", "energy_weight"

const char *const WEIGHT_ARRAYS[] = {"numb_copy", OF_ENERGY, NULL};

bool span_has_weights(const Span *span) {
    for (int i = 0; i < span->array_count; i++)
        if (array_is_key(&span->arrays[i], WEIGHT_ARRAYS))
            return true;
    return false;
}

static bool any_is_zero(const Span *span, int frame, const char *const *keys) {
    for (const Array *array = span->arrays; array < span->arrays + span->array_count; array++) {
        double weight = 1;
        if (array_is_key(array, keys))
            numbers_to_double(array->type, array->data, frame, 1, &weight);
        if (weight == 0)
            return true;
    }
    return false;
}

bool frame_has_weight(const Span *span, int frame) {
    return !any_is_zero(span, frame, WEIGHT_ARRAYS);
}

void frame_rename_weightless_labels(Span *frame, bool virial_is_stress) {
    const struct {
        const char *name, *keys[5];
    } labels[] = {
        {ZERO_WEIGHT "energy", {OF_ENERGY}},
        {ZERO_WEIGHT "atom_ener", {OF_ENERGY}},
        {ZERO_WEIGHT "force", {OF_FRAME, "config_forces_weight"}},
        {ZERO_WEIGHT "virial",
         {OF_FRAME, virial_is_stress ? "config_stress_weight" : "config_virials_weight"}},
    };
    for (int i = 0; i < COUNT_OF(labels); i++) {
        if (!any_is_zero(frame, 0, labels[i].keys))
            continue;
        Array *label = (Array *)span_array(frame, labels[i].name + strlen(ZERO_WEIGHT));
        if (label)
            label->name = labels[i].name;
    }
}
