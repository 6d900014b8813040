// The outcome of the fit. Energies are in eV, and NaN stands for a value that does not exist.
#pragma once

#include "stats/engine/networks/network_cost.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum { MODE_CHANGE, MODE_SET } Mode;

typedef enum {
    TYPE_FITTED,
    TYPE_UNDETERMINED, // the compositions fix it only in combination with others
    TYPE_ATOMIC,       // the mean of its atoms' own labels
    TYPE_PRESET,
    TYPE_ABSENT,
    TYPE_EXCLUDED,
} TypeStatus;

typedef struct {
    const char *name;
    TypeStatus status;
    int64_t atoms, frames;
    double old_bias, bias, bias_error, std;
    double predicted_mean, predicted_std, force_rms;
} TypeResult;

// A weighted sum of undetermined types' biases that is determined.
typedef struct {
    double *weights; // for each type
    double bias;
} Combination;

enum { MAX_RANKED = 10, PLOT_BINS = 60 };

// A system or a frame, in a list of the largest residuals.
typedef struct {
    char *name;      // of the system
    int64_t number;  // of the frame in its system; for a system, how many frames it has
    double residual; // per atom; for a system, the mean
    bool apart;
} RankedResidual;

typedef struct {
    double low, high;
    int64_t counts[PLOT_BINS];
} Histogram;

// Per atom. The last two are less the new bias, and share the label's range.
enum { PLOT_BEFORE, PLOT_AFTER, PLOT_LABEL, PLOT_PREDICTION, PLOTS };

// Systems that are neither listed as outliers nor known to be sound.
typedef struct {
    int64_t systems;
    RankedResidual worst; // if there are any
} SuspectSystems;

// What single frames show. Residuals are per atom, from a robust fit.
typedef struct {
    double spread;                                          // of the sound frames' residuals
    int64_t systems_apart, frames_apart;                    // the frames are those of other systems
    RankedResidual systems[MAX_RANKED], frames[MAX_RANKED]; // the worst, in order
    int system_count, frame_count;
    double worst_residual;     // the size of the largest that stands apart
    RankedResidual worst_kept; // of the frames that do not
    SuspectSystems varied;     // far from the fit, but as a sound population can be
    SuspectSystems unchecked;  // too few systems hold their types
    // The RMS change of the other frames' energies if what stands apart is left out, and their RMSE
    // then.
    double shift, sound_rmse;
    Histogram plots[PLOTS];
    int64_t parity[PLOT_BINS][PLOT_BINS]; // by label and prediction
} Findings;

static inline bool findings_any_apart(const Findings *findings) {
    return findings->systems_apart || findings->frames_apart;
}

typedef struct {
    Mode mode;
    const char *device;
    NetworkCost network_cost;
    int64_t frames, atoms, unlabelled_frames, zero_weight_frames;
    int64_t cut_atoms; // that have more neighbours than the model's sel
    int rank;
    double std, rmse_before, rmse_after;
    TypeResult *types;
    int type_count;
    Combination *combinations;
    int combination_count;
    const Findings *findings; // may be NULL
} Result;
