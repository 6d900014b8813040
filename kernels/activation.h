// DeePMD-kit's activation functions, one value at a time. cpu/activations.c has them for vectors.
#pragma once

#include "kernels/portable.h"

#include <math.h>

typedef enum {
    ACTIVATION_NONE,
    ACTIVATION_TANH,
    ACTIVATION_RELU,
    ACTIVATION_RELU6,
    ACTIVATION_GELU, // the tanh approximation
    ACTIVATION_SOFTPLUS,
    ACTIVATION_SIGMOID,
    ACTIVATION_SILU,
    ACTIVATION_SILUT, // SiLU that continues as tanh above a threshold
    ACTIVATION_COUNT
} ActivationKind;

typedef struct {
    ActivationKind kind;
    double threshold, slope, offset; // of SiLUT: tanh(slope * (x - threshold)) + offset
} Activation;

// CUDA is C++, where the functions of math.h follow their argument's precision.
#ifdef __cplusplus
typedef float Real;
#else
typedef double Real;
#endif

// GELU is x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2, which is
// x sigmoid(GELU_LINEAR x + GELU_CUBIC x^3).
#define GELU_LINEAR 1.5957691216057308 // 2 sqrt(2 / pi)
#define GELU_CUBIC (0.044715 * GELU_LINEAR)

#define SOFTPLUS_THRESHOLD 20 // PyTorch's default; above it the function is taken as x

PORTABLE Real activate(const Activation *activation, Real x) {
    switch (activation->kind) {
    case ACTIVATION_TANH: return tanh(x);
    case ACTIVATION_RELU: return x < 0 ? 0 : x;
    case ACTIVATION_RELU6: return x < 0 ? 0 : x > 6 ? 6 : x;
    case ACTIVATION_GELU: return x / (1 + exp(-x * ((Real)GELU_LINEAR + (Real)GELU_CUBIC * x * x)));
    case ACTIVATION_SOFTPLUS: return x > SOFTPLUS_THRESHOLD ? x : log1p(exp(x));
    case ACTIVATION_SIGMOID: return 1 / (1 + exp(-x));
    case ACTIVATION_SILUT:
        if (x >= (Real)activation->threshold)
            return tanh((Real)activation->slope * (x - (Real)activation->threshold)) +
                   (Real)activation->offset;
        return x / (1 + exp(-x));
    case ACTIVATION_SILU: return x / (1 + exp(-x));
    default: return x;
    }
}
