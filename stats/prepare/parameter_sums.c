#include "stats/prepare/parameter_sums.h"

#include <inttypes.h>
#include <math.h>

static void add_value(double sums[3], double value) {
    sums[0] += 1;
    sums[1] += value;
    sums[2] += value * value;
}

// As in DeePMD-kit, the rows of padding atoms count, and so do frames whose numb_copy is 0.
bool parameter_sums_add(ParameterSums *to, const Span *span, int rows, const Node *fallback,
                        Error *error) {
    const Array *array = span_array(span, to->array);
    int64_t width = (int64_t)rows * to->width;
    bool has_default = node_is(fallback, NODE_LIST) && fallback->count == to->width;
    if (array ? array->width != width : !has_default) {
        error_set(error, "the model needs %s.npy with %" PRId64 " values a frame", to->array,
                  width);
        return span_prefix_error(span, 0, error);
    }
    for (int64_t i = 0; i < span->frames * width; i++) {
        double value = array ? 0 : fallback->entries[i % to->width].value->number;
        if (array)
            numbers_to_double(array->type, array->data, i, 1, &value);
        add_value(to->sums[i % to->width], isfinite(value) ? value : 0);
    }
    return true;
}
