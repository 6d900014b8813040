// The keys of DeePMD-kit 3.2's training input, in the sections that the statistics depend on.
#pragma once

#include "base/trees/tree.h"

// These refuse by name a key that DeePMD-kit does not know, and a value of the wrong kind. Where a
// text belongs and YAML saw a number or a bool, as in the element No, they put that text there.

// All but the tasks' models.
bool training_keys_check(Node *root, Arena *arena, Error *error);

// A model's own keys, which may name entries of shared_dict.
bool training_keys_check_model(Node *model, Arena *arena, Error *error);

// Its type_map, descriptor and fitting net, once those entries are filled in.
bool training_keys_check_network(Node *model, Arena *arena, Error *error);

// Whether DeePMD-kit passes over the key, as it does over "_comment".
static inline bool training_key_is_comment(const char *key) {
    return *key == '_';
}
