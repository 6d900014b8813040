// JSON as a tree, as Python's json module reads and writes it: with NaN and Infinity, integers of
// any size, and the bytes of a path that are not UTF-8 as \udcXX.
#pragma once

#include "base/trees/tree.h"

#include <jansson.h>
#include <stdio.h>

// The results live in the arena; NULL on failure. A NUL must follow the text.
Node *json_tree_parse(const char *text, size_t length, Arena *arena, Error *error);
Node *json_tree_from(json_t *value, Arena *arena, Error *error);

// The rest takes a tree without cycles, such as node_copy returns.

// Writes it and a newline. The stream keeps any error.
void json_tree_write(const Node *node, FILE *out);

// A new reference; NULL on failure. What Jansson cannot hold becomes text, and clears `*exact`.
json_t *json_tree_value(const Node *node, bool *exact, Error *error);

// The digits of an integer that a double may not hold; NULL for any other number.
static inline const char *json_tree_digits(const Node *number) {
    bool large = number->number >= 0x1p53 || number->number <= -0x1p53;
    return large && (number->count & WRITTEN_AS_INTEGER) ? node_spelling(number) : NULL;
}
