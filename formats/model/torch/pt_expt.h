// What sets a checkpoint of DeePMD-kit's pt_expt backend apart from one of pt: the names of its
// tensors, and the neighbours that some networks see.
#pragma once

#include "formats/model/common/model_contents.h"

// `state` is the checkpoint's state dictionary.
bool pt_expt_wrote(const Node *state);

// Adds a tensor under pt's name, unless it is a copy or follows from the settings. `name` starts
// within the branch.
bool pt_expt_add_tensor(ModelFile *file, const char *name, Node *tensor, Error *error);

// Call this once the settings and tensors are read.
bool pt_expt_add_conventions(ModelFile *file, Error *error);
