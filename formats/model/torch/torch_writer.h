// Writes a tree as torch.save would. Tensors that were one view of one storage stay shared.
#pragma once

#include "base/trees/tree.h"

#include <stdio.h>

bool torch_write(const Node *root, Budget *budget, FILE *out, Error *error);
