// What is known of a model without its network: its types and their bias. This can be read even
// from a model whose network is not implemented.
#pragma once

#include "base/names.h"
#include "base/trees/tree.h"
#include "models/load/conventions.h"

typedef struct {
    Node *settings, *tensors; // not owned
    Conventions conventions;
    Names types;
    const char **type_names;
    // For each type.
    double *bias;
    double *preset; // NaN where there is none
    bool *excluded; // such atoms have no energy
    bool predicts_energy;
    bool has_rcond; // which DeePMD-kit's PyTorch backend does not use
} Model;

// The model lives in the arena, and points into the trees. `conventions` may be NULL.
bool model_read(Model *model, Node *settings, Node *tensors, const Node *conventions, Arena *arena,
                Error *error);
