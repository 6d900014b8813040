// NumPy's .npy files, versions 1 to 3.
#pragma once

#include "base/arena.h"
#include "base/numbers.h"

#include <stdint.h>

enum { NPY_MAX_RANK = 8 };

typedef struct NpyFile {
    const char *path;
    bool numeric; // else only `descr` and `file_bytes` are set
    char descr[16];
    NumberType type;
    bool big_endian, fortran_order;
    int rank;
    int64_t shape[NPY_MAX_RANK];
    int64_t count;
    size_t data_offset, file_bytes;
    const void *values; // as npy_read gives them, if the file was small enough to read at once
    // Set for an array that is not in a .npy file. It stands in for npy_read.
    bool (*read)(const struct NpyFile *file, int64_t first, int64_t count, void *out, Error *error);
    void *context;
} NpyFile;

// Parses the header at the start of `bytes`, which holds `size` bytes followed by a NUL, and checks
// it against `file->file_bytes`.
bool npy_parse_header(const char *bytes, size_t size, NpyFile *file, Error *error);

// Reads the header, and the values too if the file has at most `preload_bytes`. `path` is kept.
// With 0 for that, the values are not expected to be read.
bool npy_open(const char *path, size_t preload_bytes, Arena *arena, NpyFile *file, Error *error);

// Reads `count` values from number `first` on, counting in C order, in native byte order.
bool npy_read(const NpyFile *file, int64_t first, int64_t count, void *out, Error *error);

// Sets `values` if they take at most `preload_bytes`.
bool npy_preload(NpyFile *file, size_t preload_bytes, Arena *arena, Error *error);

// Makes it a little-endian array of that type.
void npy_set_type(NpyFile *file, NumberType type);

// Writes the shape as Python does, and returns `text`.
const char *npy_shape_text(const NpyFile *file, char text[200]);
