// The command line of the main job.
#pragma once

#include "stats/bias/bias.h"
#include "tools/dpstats/commands.h"
#include "tools/dpstats/device.h"

typedef struct {
    BiasSpec spec; // all but the model and the outputs
    const char *model, *branch, *mode;
    uint64_t sample_frames, seed;
    bool has_seed;
    const char *output, *json, *energies, *outliers, *report;
    bool single_task;
    DeviceChoice device;
    Preset presets[MAX_TYPES];
} BiasOptions;

extern Option BIAS_OPTIONS[];

// What those options and the operands say; it also sets run->engine_spec.data. Exits on wrong
// usage; NULL if an operand names nothing.
BiasOptions *bias_options_finish(CommandRun *run, Words operands, Error *error);
