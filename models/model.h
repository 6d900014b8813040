// What is known of a model without its network: its types and their bias. This can be read even
// from a model whose network is not implemented.
#pragma once

#include "base/names.h"
#include "base/trees/tree.h"

typedef struct {
    Node *settings, *tensors; // not owned
    Names types;
    const char **type_names;
    // For each type.
    double *bias;
    double *preset; // NaN where there is none
    bool *excluded; // such atoms have no energy
    bool predicts_energy;
    bool has_rcond; // which DeePMD-kit's PyTorch backend does not use
} Model;

// The model lives in the arena.
bool model_read(Model *model, Node *settings, Node *tensors, Arena *arena, Error *error);
