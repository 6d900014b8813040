// What the state files of the main job say of its options and its model.
#pragma once

#include "tools/dpstats/bias_options.h"

// For a merge: opens the parts, and takes from them the options that were not given. Without a
// model file, it also fills in as much of `model` as the fit needs, in the arena.
bool bias_parts_open(BiasOptions *options, Model *model, Arena *arena, Error *error);

// Gives the job its journal. `run` is the record of the run; a merge completes it from the parts'.
bool bias_parts_start(BiasOptions *options, json_t *run, Error *error);

// Where the parts ran. It belongs to them.
const char *bias_parts_device(const BiasOptions *options);
