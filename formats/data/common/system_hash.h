// Tells systems apart, for parts and checkpoints.
#pragma once

#include "formats/data/common/system.h"
#include "formats/data/selection/partition.h"

// Of the relative path, the types, the shapes, and the arrays that were scanned. The arena is only
// borrowed.
bool system_hash(const System *system, Arena *arena, DataHash *hash, Error *error);
