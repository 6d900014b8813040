// Where the parts of a system lie: in folders and files, or in the groups and datasets of HDF5.
#pragma once

#include "base/files/files.h"
#include "base/frames.h"
#include "formats/data/arrays/npy.h"

typedef struct SystemStorage SystemStorage;

// These behave as listing_read, npy_open, read_type_numbers and read_type_names do.
struct SystemStorage {
    bool (*list)(SystemStorage *storage, const char *path, Arena *arena, Listing *listing,
                 Error *error);
    bool (*open_array)(SystemStorage *storage, const char *path, size_t preload_bytes, Arena *arena,
                       NpyFile *file, Error *error);
    bool (*read_types)(SystemStorage *storage, const char *path, Arena *arena, int32_t **types,
                       int *count, Error *error);
    bool (*read_names)(SystemStorage *storage, const char *path, Arena *arena, const char ***names,
                       int *count, Error *error);
    bool has_files; // which can be raw text arrays, or be kept as they are
};
