// The main job: from data and perhaps a model to the new bias.
#pragma once

#include "models/model.h"
#include "stats/bias/accumulate.h"

typedef struct {
    const char *type;
    double bias;
} Preset;

typedef struct {
    AccumulateSpec fold;    // its numbering, sample, predictor and spill are filled in
    const Model *model;     // may be NULL
    const char *model_name; // for messages
    const Backend *backend; // NULL if the network is not to run
    const Preset *presets;  // these go before the model's own
    int preset_count;
    double rcond;          // NaN for the default
    int64_t sample_frames; // of each system; 0 for all
    uint64_t seed;
    bool outliers, plots;
    FILE *outlier_list; // may be NULL
} BiasSpec;

// The result lives in the arena. That of a part has only its frames and atoms.
bool bias_run(const BiasSpec *spec, Arena *arena, Result *result, Error *error);

typedef struct {
    Footprint least;    // the lowest caps that the job runs under
    Footprint expected; // what it takes under the caps that it has
    int threads;
} Plan;

// Reads the data and counts neighbours, but does not run the network.
bool bias_plan(const BiasSpec *spec, Arena *arena, Plan *plan, Error *error);
