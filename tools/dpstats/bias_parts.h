// What the state files of the main job say of its options and its model. `record` is the "run" of
// the JSON result.
#pragma once

#include "tools/dpstats/bias_options.h"

// As RunSteps.describe.
void bias_parts_describe(const BiasOptions *options, const CommandRun *run, json_t *record,
                         json_t **shared, json_t **details);

// The rest is for a merge.

// Takes from the parts the options that were not given. Without a model file, it also fills in as
// much of `model` as the fit needs, in the arena.
bool bias_parts_adopt(BiasOptions *options, const Parts *parts, Model *model, Arena *arena,
                      Error *error);

// Puts in the data and the model of the parts.
bool bias_parts_complete_record(const Parts *parts, json_t *record, Error *error);

// Where the parts ran. It belongs to them.
const char *bias_parts_device(const Parts *parts);
