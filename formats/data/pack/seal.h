// The last bytes of a pack's file: a hash of all the others. It covers what the index's hashes do
// not, such as HDF5's own structures and the arrays that only DeePMD-kit reads.
#pragma once

#include "base/error.h"

#include <stdint.h>

// Appends the seal to the file at `path`, which messages call `name`.
bool seal_write(const char *path, const char *name, uint64_t *hash, Error *error);
bool seal_check(const char *path, Error *error);
