// Looks up keys in a file of LMDB 0.9. liblmdb trusts every page of the file that it maps, so
// damage would kill the process, and the map counts as resident memory. This reads and checks each
// page instead.
#pragma once

#include "base/frames.h"

enum { LMDB_MAX_DEPTH = 32 };

typedef struct {
    uint64_t number; // 0 if `bytes` holds no checked page
    unsigned char *bytes;
    int nodes;
} LmdbPage;

typedef struct {
    int file;
    const char *path;
    size_t page_bytes;
    uint64_t pages, root;
    uint64_t entries; // as the file's header says
    int depth;
    LmdbPage levels[LMDB_MAX_DEPTH]; // the last path from the root
    unsigned char *claimed; // a bit for each page that is free, or began a value that was read
    Arena arena;
} LmdbFile;

// `path` is the file, or the folder that holds it as data.mdb. Messages need a prefix that names
// it. Call lmdb_file_close after a failure too.
bool lmdb_file_open(LmdbFile *lmdb, const char *path, Budget *budget, Error *error);
void lmdb_file_close(LmdbFile *lmdb);

// Copies the value into the arena; `value->data` is NULL if the key is missing. Get each key once.
bool lmdb_file_get(LmdbFile *lmdb, const char *key, Arena *arena, Blob *value, Error *error);

// Reads the whole tree, and checks that it has `entries` keys.
bool lmdb_file_check_count(LmdbFile *lmdb, Error *error);
