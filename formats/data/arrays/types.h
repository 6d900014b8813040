// Checks the atoms' types and the types' names that a file gives.
#pragma once

#include "base/frames.h"

// Converts `count` types, in rows of the array's width, which may include padding. On failure,
// `*frame` is the bad row.
bool array_to_types(const Array *array, size_t count, int type_count, int32_t *types, int *frame,
                    Error *error);

// Says what is wrong with a type's name, if anything.
bool check_type_name(const char *name, Error *error);
