// Tells systems apart without reading much of them.
#pragma once

#include "formats/systems/system.h"

// Of the relative path, the types, the shapes, every energy, and the start of each other array that
// was scanned.
bool system_hash(const System *system, uint64_t *hash, Error *error);
