// What a word without quotes means in YAML 1.1, as PyYAML has it.
#pragma once

#include "base/trees/tree.h"

// Unlike in PyYAML, 1e-3, 1.5e3 and -.5 are numbers. Numbers and bools keep their spelling. The
// result lives in the arena; NULL on failure.
Node *yaml_scalar_read(const char *text, Arena *arena, Error *error);
