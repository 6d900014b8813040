// Writes one branch of a checkpoint as a single-task checkpoint, which `dp train --init-model`
// takes.
#pragma once

#include "formats/model/common/model_contents.h"

// Fails, saying why, unless the file is a PyTorch checkpoint.
bool single_task_check(const ModelFile *file, Error *error);

// `observed` names the types that the data add to those the model has seen.
bool single_task_write(ModelFile *file, const NewBias *bias, const char *const *observed,
                       int observed_count, FILE *out, Error *error);
