// The description of one DeePMD system: its types, its sets, and the headers of their arrays.
// Every format but a pack is read by describing it so.
#pragma once

#include "base/files/files.h"
#include "base/frames.h"
#include "formats/data/arrays/npy.h"

// A file that is not rows of frames is kept in a pack's index, up to this size.
enum { MAX_KEPT_FILE_BYTES = 256 * 1024 };

typedef struct {
    const char *name; // without ".npy"
    NpyFile file;
    int64_t width; // 0 for an empty array, which counts as absent
} SetArray;

typedef struct {
    const char *name;
    int64_t frames;
    SetArray *arrays; // sorted by file name
    int array_count;
    size_t frame_bytes;
    size_t coord_file_bytes;
} SystemSet;

typedef struct {
    const char *name; // relative to the system
    Blob content;
} KeptFile;

typedef struct {
    // Set by the caller.
    int input;
    const char *path, *relative_path;
    Listing listing;

    int atoms;
    int32_t *types;
    const char **type_names; // NULL if neither the system nor the options name the types
    int type_count;
    bool has_type_map, periodic, mixed;
    SystemSet *sets;
    int set_count;
    const char **data_files; // the paths of those in its sets that look like data of other formats
    int data_file_count;

    // Only if all arrays are read.
    KeptFile *files;
    int file_count;
    const char **skipped; // a message for each thing that a pack cannot keep
    int skipped_count;
} System;
