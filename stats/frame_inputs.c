#include "stats/frame_inputs.h"

#include <inttypes.h>

void frame_inputs_list_arrays(const Network *network, const char *arrays[MAX_INPUT_ARRAYS + 1]) {
    *arrays++ = "coord";
    *arrays++ = "box";
    for (int kind = 0; kind < INPUT_COUNT; kind++) {
        NetworkInput input = network_input(network, kind);
        if (input.width)
            *arrays++ = input.array;
    }
    *arrays = NULL;
}

static const double *read_row(Seat *seat, const Array *array, int frame) {
    double *values = lane_host(&seat->lane, &seat->pass, array->width, sizeof *values);
    if (values)
        numbers_to_double(array->type, array->data, frame * array->width, array->width, values);
    return values;
}

static const double *read_input(Seat *seat, const Span *span, int frame, NetworkInput input,
                                int64_t width) {
    const Array *array = span_array(span, input.array);
    if (!array && !input.fallback)
        LANE_FAIL(&seat->lane, "the model needs %s.npy", input.array);
    if (array && array->width != width)
        LANE_FAIL(&seat->lane, "the model needs %" PRId64 " values of %s a frame; found %" PRId64,
                  width, input.array, array->width);
    return array ? read_row(seat, array, frame) : input.fallback;
}

Frame frame_inputs_read(const Network *network, Seat *seat, const Span *span, int number,
                        const int32_t *numbering) {
    const int32_t *own = span_types(span, number);
    int32_t *types = lane_host(&seat->lane, &seat->pass, span->atoms, sizeof *types);
    for (int i = 0; types && i < span->atoms; i++)
        types[i] = own[i] < 0 ? PADDING_TYPE : numbering[own[i]];
    Frame frame = {.atoms = span->atoms,
                   .types = types,
                   .coordinates = read_input(seat, span, number, (NetworkInput){.array = "coord"},
                                             3 * (int64_t)span->atoms)};
    if (span->periodic)
        frame.box = read_input(seat, span, number, (NetworkInput){.array = "box"}, 9);
    for (int kind = 0; kind < INPUT_COUNT; kind++) {
        NetworkInput input = network_input(network, kind);
        if (input.width)
            frame.inputs[kind] =
                read_input(seat, span, number, input,
                           (int64_t)input.width * (kind == INPUT_ATOM ? span->atoms : 1));
    }
    return frame;
}
