// JSON as a tree.
#pragma once

#include "base/tree.h"

#include <jansson.h>

// The results live in the arena; NULL on failure.
Node *json_tree_parse(const char *text, size_t length, Arena *arena, Error *error);
Node *json_tree_from(json_t *value, Arena *arena, Error *error);

// A new reference; NULL on failure.
json_t *json_tree_value(const Node *node, Error *error);
