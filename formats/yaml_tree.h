// YAML as a tree.
#pragma once

#include "base/tree.h"

#include <stdio.h>

// Reads the first document. Nested lists of numbers under the key `tensor_key`, which may be NULL,
// become a tensor. The result lives in the arena; NULL on failure.
Node *yaml_tree_read(FILE *file, const char *tensor_key, Arena *arena, Error *error);
