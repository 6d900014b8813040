// YAML as a tree, as PyYAML's safe_load reads it.
#pragma once

#include "base/trees/tree.h"

#include <stdio.h>

// An alias shares its anchor's node. Nested lists of numbers under the key `tensor_key`, which may
// be NULL, become a tensor. The result lives in the arena; NULL on failure.
Node *yaml_tree_read(FILE *file, const char *tensor_key, Arena *arena, Error *error);
