// Changes one member of a zip archive in place. libzip would rewrite the archive, and so move the
// tensors that PyTorch has aligned.
#pragma once

#include "base/frames.h"

// The member must be stored without compression. `old` is its content, and `new` has the same size.
bool zip_patch(int file, const char *member, Blob old, const void *new, Error *error);
