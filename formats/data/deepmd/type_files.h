// type.raw and type_map.raw: words between any white space, with # comments, as NumPy reads them.
#pragma once

#include "base/arena.h"

#include <stdint.h>

// The results belong to the arena.
bool read_type_numbers(const char *path, Arena *arena, int32_t **types, int *count, Error *error);
bool read_type_names(const char *path, Arena *arena, const char ***names, int *count, Error *error);
