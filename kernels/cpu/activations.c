// Activation functions on runs of whole vectors.
#include "kernels/cpu/kernels.h"

// Works on several vectors at once, since each is one long chain of dependent steps.
enum { GROUP = 6 };

INLINE Vector one_plus_exp_minus(Vector x) {
    return plus_exp(1, -1, at_most(at_least(x, splat(-EXP_LIMIT)), splat(EXP_LIMIT)));
}

INLINE Vector activate_vector(const Activation *activation, ActivationKind kind, Vector x) {
    switch (kind) {
    case ACTIVATION_TANH: return vector_tanh(x);
    case ACTIVATION_RELU: return at_least(x, splat(0));
    case ACTIVATION_RELU6: return at_most(at_least(x, splat(0)), splat(6));
    case ACTIVATION_GELU:
        return x / one_plus_exp_minus(x * ((float)GELU_LINEAR + (float)GELU_CUBIC * x * x));
    case ACTIVATION_SIGMOID: return 1 / one_plus_exp_minus(x);
    case ACTIVATION_SILU: return x / one_plus_exp_minus(x);
    default: { // ACTIVATION_SILUT, whose tanh(y) is 2 sigmoid(2 y) - 1
        const Vector excess = x - (float)activation->threshold;
        const Mask beyond = excess >= 0;
        return choose(beyond, splat(2), x) /
                   one_plus_exp_minus(choose(beyond, (float)(2 * activation->slope) * excess, x)) +
               masked(beyond, splat((float)(activation->offset - 1)));
    }
    }
}

INLINE void activate_group(const Activation *activation, ActivationKind kind, float *values,
                           size_t size) {
    Vector group[GROUP];
    UNROLL
    for (size_t i = 0; i < size; i++)
        group[i] = activate_vector(activation, kind, load(values + i * LANES));
    UNROLL
    for (size_t i = 0; i < size; i++)
        store(values + i * LANES, group[i]);
}

// Applies SiLU to a group if it all lies between -EXP_LIMIT and `high`, as it nearly always does.
// The bits are compared as integers, which leaves the multipliers free.
INLINE bool try_plain_silu(float *values, Mask high) {
    Vector group[GROUP];
    Mask largest = (Mask)load(values);
    Bits most_negative = (Bits)largest;
    UNROLL
    for (size_t i = 0; i < GROUP; i++) {
        group[i] = load(values + i * LANES);
        largest = larger_signed(largest, (Mask)group[i]);
        most_negative = larger_unsigned(most_negative, (Bits)group[i]);
    }
    if (any_lane((largest >= high) | (most_negative > (Bits)splat(-EXP_LIMIT))))
        return false;
    UNROLL
    for (size_t i = 0; i < GROUP; i++)
        store(values + i * LANES, group[i] / plus_exp(1, -1, group[i]));
    return true;
}

INLINE void activate_all(const Activation *given, ActivationKind kind, float *values,
                         const float *end) {
    const Activation copy = *given, *activation = &copy; // which stores cannot alias
    const float high =
        kind == ACTIVATION_SILUT ? fminf((float)activation->threshold, EXP_LIMIT) : EXP_LIMIT;
    const bool silu = kind == ACTIVATION_SILU || (kind == ACTIVATION_SILUT && high > 0);
    const ptrdiff_t step = (ptrdiff_t)GROUP * LANES;
    while (silu && end - values >= step && try_plain_silu(values, (Mask)splat(high)))
        values += step;
    for (; end - values >= step; values += step)
        activate_group(activation, kind, values, GROUP);
    for (; values < end; values += LANES)
        activate_group(activation, kind, values, 1);
}

void cpu_activate(const Activation *activation, float *values, size_t count) {
    const float *end = values + count;
    switch (activation->kind) {
    case ACTIVATION_NONE: break;
    case ACTIVATION_TANH: activate_all(activation, ACTIVATION_TANH, values, end); break;
    case ACTIVATION_RELU: activate_all(activation, ACTIVATION_RELU, values, end); break;
    case ACTIVATION_RELU6: activate_all(activation, ACTIVATION_RELU6, values, end); break;
    case ACTIVATION_GELU: activate_all(activation, ACTIVATION_GELU, values, end); break;
    case ACTIVATION_SIGMOID: activate_all(activation, ACTIVATION_SIGMOID, values, end); break;
    case ACTIVATION_SILU: activate_all(activation, ACTIVATION_SILU, values, end); break;
    case ACTIVATION_SILUT: activate_all(activation, ACTIVATION_SILUT, values, end); break;
    default:
        for (; values < end; values++)
            *values = (float)activate(activation, *values);
    }
}
