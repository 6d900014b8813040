// The main job: from data and perhaps a model to the new bias.
#pragma once

#include "stats/bias/fit/result.h"
#include "stats/engine/engine.h"

typedef struct {
    const char *type;
    double bias;
} Preset;

typedef struct {
    Mode mode;
    bool atomic_labels, forces; // whether to read them
    const Model *model;         // may be NULL
    const char *model_name;     // for messages
    const Preset *presets;      // these go before the model's own
    int preset_count;
    double rcond; // NaN for the default
    bool outliers, plots;
    FILE *energies, *outlier_list; // may be NULL
} BiasSpec;

// The network runs if `engine_spec` has a backend, which MODE_CHANGE needs except in a merge. The
// result lives in the arena. That of a part has only its frames and atoms, and that of a plan is
// empty.
bool bias_run(const BiasSpec *spec, const EngineSpec *engine_spec, Arena *arena, Result *result,
              Error *error);
