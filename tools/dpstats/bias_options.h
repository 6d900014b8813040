// The command line of the main job.
#pragma once

#include "stats/job.h"
#include "tools/dpstats/device.h"
#include "tools/dpstats/parts.h"

typedef struct {
    JobSpec job; // all but the model, the backend and the outputs
    const char *model, *branch, *mode;
    const char *output, *json, *energies, *outliers, *report;
    bool single_task, plan;
    DeviceChoice device;
    Parts parts;
    Preset presets[MAX_TYPES];
} BiasOptions;

// Exits on wrong usage. Fails if an argument names nothing. `merge_help` is as for a command.
bool bias_options_parse(BiasOptions *options, int argc, char **argv, const char *merge_help,
                        Error *error);
