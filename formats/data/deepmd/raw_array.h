// DeePMD's raw text arrays, such as coord.raw: a row of numbers a line, as np.loadtxt reads them.
#pragma once

#include "formats/data/arrays/npy.h"

// Describes the file as a float64 array, and reads it if that takes at most `preload_bytes`. With
// `may_be_text`, a file that is no table of numbers is not a failure but is not `numeric`. `path`
// is kept.
bool raw_array_open(const char *path, bool may_be_text, size_t preload_bytes, Arena *arena,
                    NpyFile *file, Error *error);
