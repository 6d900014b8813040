// HDF5 files, and the few things that packs need of them. Calls from several threads take turns.
#pragma once

#include "formats/hdf5/codec.h"

typedef struct {
    int64_t id;       // 0 when closed
    const char *name; // for messages; not owned
    // Pays for what HDF5 holds of large groups and chunks. May be set once the file is open.
    Budget *budget;
    size_t charged;
} H5File;

// Truncates the file at `path`, which messages call `name`.
bool h5_create(H5File *file, const char *path, const char *name, Error *error);
bool h5_open(H5File *file, const char *path, Error *error);
bool h5_open_to_change(H5File *file, const char *path, const char *name, Error *error);

// Fails if buffered data cannot be written. The file counts as closed either way.
bool h5_close(H5File *file, Error *error);

// The bytes that the file takes so far.
size_t h5_size(H5File *file);

bool h5_make_group(H5File *file, const char *path, Error *error);

// A dataset of one chunk: `rows` by `width`, or one-dimensional if `width` is 0.
bool h5_write_chunk(H5File *file, const char *path, NumberType type, int64_t rows, int64_t width,
                    Compression compression, Blob stored, Error *error);

// A dataset of bytes in one chunk, without compression, that is written a range at a time.
bool h5_reserve_bytes(H5File *file, const char *path, size_t size, Error *error);
bool h5_write_bytes(H5File *file, const char *path, size_t offset, Blob bytes, Error *error);

// Plain datasets. Each text takes `size` bytes, padded with NULs.
bool h5_write_texts(H5File *file, const char *path, const char *texts, int count, size_t size,
                    Error *error);
bool h5_write_true(H5File *file, const char *path, Error *error);

// Reads a dataset's only chunk, undecoded, into the arena. Fails above `limit` bytes.
bool h5_read_chunk(H5File *file, const char *path, size_t limit, Arena *arena, Blob *stored,
                   Error *error);

// An unsigned 64-bit attribute of the object at `path`.
bool h5_write_number(H5File *file, const char *path, const char *name, uint64_t value,
                     Error *error);
bool h5_read_number(H5File *file, const char *path, const char *name, uint64_t *value,
                    Error *error);

// Sets `*exists`; fails only on a damaged file.
bool h5_exists(H5File *file, const char *path, bool *exists, Error *error);
