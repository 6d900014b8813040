// JSON as a tree.
#pragma once

#include "base/tree.h"

// The result lives in the arena; NULL on failure.
Node *json_tree_parse(const char *text, size_t length, Arena *arena, Error *error);
