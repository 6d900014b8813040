// Finds the settings and tensors in what DeePMD-kit's PyTorch backend pickles.
#pragma once

#include "formats/checkpoint/model_file.h"

// Sets the file's branch, settings and tensors, in its arena.
bool torch_model_read(ModelFile *file, Node *root, const char *branch, Error *error);
