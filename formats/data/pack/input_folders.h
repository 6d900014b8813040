// Gives each of a pack's inputs its own place in one tree.
#pragma once

#include "base/arena.h"

// For each input a relative path without "..", all different; "" for the root. They belong to the
// arena. NULL on failure.
const char **input_folders(const char *const *inputs, int count, Arena *arena, Error *error);

// A system's path in that tree, which may be `path` itself. NULL on failure.
const char *input_folder_join(const char *folder, const char *path, Arena *arena, Error *error);
