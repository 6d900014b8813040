// The main job: from data and perhaps a model to the new bias.
#pragma once

#include "models/model.h"
#include "stats/stream.h"

typedef struct {
    const char *type;
    double bias;
} Preset;

typedef struct {
    StreamSpec stream;      // its predictor and numbering are filled in
    const Model *model;     // may be NULL
    const char *model_name; // for messages
    Backend *backend;       // NULL if the network is not to run
    const Preset *presets;  // these go before the model's own
    int preset_count;
    double rcond; // NaN for the default
} JobSpec;

// The result lives in the arena.
bool job_run(const JobSpec *spec, Arena *arena, Result *result, Error *error);
