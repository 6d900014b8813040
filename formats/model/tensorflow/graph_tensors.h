// Gives the variables of a TensorFlow graph the names and shapes that they have in PyTorch.
#pragma once

#include "formats/model/common/model_contents.h"

// Adds the tensors among `constants` (graph_def.h). `hidden_layers` is the fitting net's.
bool graph_tensors_add(ModelFile *file, Node *constants, int types, int hidden_layers,
                       Error *error);
