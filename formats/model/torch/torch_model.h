// Finds the settings and tensors in a .pt or a frozen .pth file of DeePMD-kit's PyTorch backend.
#pragma once

#include "formats/model/common/model_contents.h"

// Sets the file's branch, settings and tensors, in its arena.
bool torch_model_read(ModelFile *file, const char *branch, Error *error);
