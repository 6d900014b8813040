// The command line of the main job.
#pragma once

#include "stats/job.h"
#include "tools/dpstats/device.h"
#include "tools/dpstats/parts.h"

// These follow -o, also in the help of merge.
#define BIAS_OUTPUT_HELP                                                                           \
    "      --single-task       with -o: write the chosen branch alone\n"                           \
    "      --json FILE         write the result as JSON; '-' puts it in place of the table\n"      \
    "      --energies FILE     write each frame's label and prediction as CSV\n"                   \
    "      --report FILE       write the result as an HTML page\n"                                 \
    "      --outliers FILE     list the systems and frames that stand apart, for --exclude-from\n" \
    "      --no-outliers       do not look for them, and so use no temporary file\n"

typedef struct {
    JobSpec job; // all but the model, the backend and the outputs
    const char *model, *branch, *mode;
    bool has_seed;
    const char *output, *json, *energies, *outliers, *report;
    bool single_task, plan;
    DeviceChoice device;
    Parts parts;
    Preset presets[MAX_TYPES];
} BiasOptions;

// Exits on wrong usage. Fails if an argument names nothing. `merge_help` is as for a command.
bool bias_options_parse(BiasOptions *options, int argc, char **argv, const char *merge_help,
                        Error *error);
