// Naming the tensors of a model file.
#pragma once

#include "formats/model/common/model_contents.h"

enum { MAX_TENSOR_NAME = 300 };

// A place in a tree of modules. Starts as {.steps = &ZERO}.
typedef struct {
    char name[MAX_TENSOR_NAME];
    int depth;
    int *steps; // in all; a damaged tree may have cycles, or name one branch many times
} TensorWalk;

// Goes down by `key`, or by `index` if that is NULL. An empty key adds nothing to the name.
bool tensor_walk_into(const TensorWalk *walk, const char *key, int index, TensorWalk *inner,
                      Error *error);

// The portable formats and pt_expt share their names for modules and weights. This gives PyTorch's
// name for one part of such a name; "" for a level that it does not have.
const char *tensor_part_in_torch(const char *part);

// Adds a tensor under its PyTorch name, less the levels that only wrap others.
bool model_file_add_tensor(ModelFile *file, const char *name, Node *tensor, Error *error);
