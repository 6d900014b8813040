// The outcome of the fit. Energies are in eV, and NaN stands for a value that does not exist.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum { MODE_CHANGE, MODE_SET } Mode;

typedef enum {
    TYPE_FITTED,
    TYPE_UNDETERMINED, // the compositions fix it only in combination with others
    TYPE_PRESET,
    TYPE_ABSENT,
    TYPE_EXCLUDED,
} TypeStatus;

typedef struct {
    const char *name;
    TypeStatus status;
    int64_t atoms, frames;
    double old_bias, bias, bias_error, std;
    double predicted_mean, predicted_std;
} TypeResult;

// A weighted sum of undetermined types' biases that is determined.
typedef struct {
    double *weights; // for each type
    double bias;
} Combination;

typedef struct {
    Mode mode;
    const char *device;
    double multiply_adds;
    int64_t frames, atoms, unlabelled_frames;
    int rank;
    double std, rmse_before, rmse_after;
    TypeResult *types;
    int type_count;
    Combination *combinations;
    int combination_count;
} Result;
