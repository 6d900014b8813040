// What the name of a file tells. These also take a path.
#pragma once

#include <stdbool.h>

// Whether it is named as files of frames are, compressed or not.
bool file_looks_like_data(const char *path);

// Whether it is a lock or a file manager's cache, which nobody would miss.
bool file_is_dispensable(const char *path);
