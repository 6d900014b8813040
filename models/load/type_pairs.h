// Settings such as exclude_types, which list pairs of type numbers.
#pragma once

#include "base/trees/tree.h"

// Sets the flags of each pair, in both orders, in a table of types * types. What is not a list
// sets none. False if an item is not a pair of numbers below `types`.
bool type_pairs_mark(const Node *list, int types, bool *table);
