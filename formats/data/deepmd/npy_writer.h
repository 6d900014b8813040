// Writes .npy files and the other files of a system's folder. No file stays open between calls.
#pragma once

#include "base/frames.h"
#include "formats/data/arrays/npy.h"

// Writes a new file, and makes the folders above it. Fails if the file exists.
bool file_create(const char *path, Blob content, Error *error);

// Creates `file->path` with the header for its type, byte order, memory order and shape, and sets
// its count and data offset.
bool npy_create(NpyFile *file, Error *error);

// Writes `count` values from number `first` on, counting in C order, from native byte order.
bool npy_write(const NpyFile *file, int64_t first, int64_t count, const void *values,
               Arena *scratch, Error *error);

// Writes type.raw, nopbc unless the system is periodic, and type_map.raw unless `names` is NULL.
// Without `types`, all are 0.
bool system_files_write(const char *folder, const int32_t *types, int atoms,
                        const char *const *names, int name_count, bool periodic, Arena *scratch,
                        Error *error);
