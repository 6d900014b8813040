// Groups and datasets that other programs wrote, read through HDF5's own filters.
#pragma once

#include "formats/hdf5/h5_file.h"

enum { H5_MAX_RANK = 8 };

typedef struct {
    bool numeric; // else the type is not set
    NumberType type;
    int rank;
    int64_t shape[H5_MAX_RANK];
    int64_t count;
} H5Array;

bool h5_describe(H5File *file, const char *path, H5Array *array, Error *error);

// Reads `rows` entries of the first axis from `first` on, or everything if `rows` is negative.
bool h5_read_rows(H5File *file, const char *path, int64_t first, int64_t rows, NumberType as,
                  void *out, Error *error);

// Replaces all values of a dataset at the root. Refuses one whose values lie in another file.
bool h5_rewrite(H5File *file, const char *path, const double *values, Error *error);

// An attribute of the root. `*text` is NULL if there is none, and otherwise belongs to the arena.
bool h5_read_note(H5File *file, const char *name, Arena *arena, const char **text, Error *error);

// A dataset of at most `limit` strings. They belong to the arena.
bool h5_read_texts(H5File *file, const char *path, int limit, Arena *arena, const char ***texts,
                   int *count, Error *error);

// The same for all links to one object.
typedef struct {
    uint64_t file, address;
} H5Identity;

// Runs while other threads are kept out of HDF5, so it must not use an arena that can wait.
typedef bool H5VisitMember(void *context, const char *name, bool is_group, Error *error);

// Calls `visit` for each member of a group, in no order, and identifies the group.
bool h5_visit(H5File *file, const char *path, H5VisitMember *visit, void *context,
              H5Identity *identity, Error *error);
