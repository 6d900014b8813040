#include "stats/engine/networks/frame_inputs.h"

#include "formats/data/arrays/charge_spin.h"

#include <inttypes.h>

_Static_assert(2 + INPUT_COUNT + CHARGE_SPIN_KEY_COUNT <= MAX_INPUT_ARRAYS, "too many arrays");

void frame_inputs_list_arrays(const Network *network, const char *arrays[MAX_INPUT_ARRAYS + 1]) {
    *arrays++ = "coord";
    *arrays++ = "box";
    for (int kind = 0; kind < INPUT_COUNT; kind++) {
        NetworkInput input = network_input(network, kind);
        if (input.width)
            *arrays++ = input.array;
    }
    for (int i = 0; network_input(network, INPUT_CHARGE_SPIN).width && CHARGE_SPIN_KEYS[i]; i++)
        *arrays++ = CHARGE_SPIN_KEYS[i];
    *arrays = NULL;
}

static const double *read_row(WorkerState *state, const Array *array, int frame) {
    double *values = stream_host(&state->stream, &state->pass_pool, array->width, sizeof *values);
    if (values)
        numbers_to_double(array->type, array->data, frame * array->width, array->width, values);
    return values;
}

static const double *read_input(WorkerState *state, const Span *span, int frame, NetworkInput input,
                                int64_t width) {
    const Array *array = span_array(span, input.array);
    if (!array && !input.fallback)
        STREAM_FAIL(&state->stream, "the model needs %s.npy", input.array);
    if (array && array->width != width)
        STREAM_FAIL(&state->stream,
                    "the model needs %" PRId64 " values of %s a frame; found %" PRId64, width,
                    input.array, array->width);
    return array ? read_row(state, array, frame) : input.fallback;
}

// An older pack, or a tree that came from one, has only the keys.
static const double *read_charge_spin(WorkerState *state, const Span *span, int frame,
                                      NetworkInput input) {
    if (span_array(span, input.array) || !span_has_charge_or_spin(span))
        return read_input(state, span, frame, input, input.width);
    double *values = stream_host(&state->stream, &state->pass_pool, input.width, sizeof *values);
    Error error;
    if (values && !frame_charge_spin(span, frame, values, &error))
        STREAM_FAIL(&state->stream, "the model needs a charge and a spin, but %s", error.message);
    return values;
}

// Data without fparam can give its first two values as it would to any other model.
static const double *read_fparam_with_charge_spin(const Network *network, WorkerState *state,
                                                  const Span *span, int frame) {
    NetworkInput input = network_input(network, INPUT_FRAME);
    NetworkInput own = network_input(network, INPUT_CHARGE_SPIN);
    if (span_array(span, input.array) || (input.width > own.width && !input.fallback) ||
        (!span_array(span, own.array) && !span_has_charge_or_spin(span)))
        return read_input(state, span, frame, input, input.width);
    const double *given = read_charge_spin(state, span, frame, own);
    double *values = stream_host(&state->stream, &state->pass_pool, input.width, sizeof *values);
    for (int i = 0; values && !state->stream.failed && i < input.width; i++)
        values[i] = i < own.width ? given[i] : input.fallback[i];
    return values;
}

static const double *read_kind(const Network *network, WorkerState *state, const Span *span,
                               int frame, InputKind kind) {
    NetworkInput input = network_input(network, kind);
    if (!input.width)
        return NULL;
    if (kind == INPUT_ATOM)
        return read_input(state, span, frame, input, (int64_t)input.width * span->atoms);
    if (network_has_charge_spin_in_fparam(network))
        return read_fparam_with_charge_spin(network, state, span, frame);
    return kind == INPUT_FRAME ? read_input(state, span, frame, input, input.width)
                               : read_charge_spin(state, span, frame, input);
}

NetworkFrame frame_inputs_read(const Network *network, WorkerState *state, const Span *span,
                               int number, const int32_t *numbering) {
    const int32_t *own = span_types(span, number);
    int32_t *types = stream_host(&state->stream, &state->pass_pool, span->atoms, sizeof *types);
    for (int i = 0; types && i < span->atoms; i++)
        types[i] = own[i] < 0 ? PADDING_TYPE : numbering[own[i]];
    NetworkFrame frame = {.atoms = span->atoms,
                          .types = types,
                          .coordinates =
                              read_input(state, span, number, (NetworkInput){.array = "coord"},
                                         3 * (int64_t)span->atoms)};
    if (span->periodic)
        frame.box = read_input(state, span, number, (NetworkInput){.array = "box"}, 9);
    for (int kind = 0; kind < INPUT_COUNT; kind++)
        frame.inputs[kind] = read_kind(network, state, span, number, kind);
    return frame;
}
