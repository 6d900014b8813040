// Finds the DeePMD systems under some folders, in sorted order. Links are followed, and a folder
// that several paths lead to is visited once.
#pragma once

#include "base/names.h"
#include "base/pipeline.h"
#include "formats/systems/files.h"

#include <limits.h>

enum { MAX_FOLDER_DEPTH = 100 };

typedef struct {
    Listing listing;
    int next;
    size_t path_length;
    char *real_path;
} WalkLevel;

// Starts as {.inputs = ..., .input = FIRST, .end = LAST + 1}, and must not move afterwards.
typedef struct {
    const char *const *inputs;
    int input, end;

    // Set by walk_next. `listing` is NULL for an entry that cannot be followed.
    char path[PATH_MAX];
    const char *relative_path;
    const Listing *listing;

    WalkLevel levels[MAX_FOLDER_DEPTH];
    int depth;
    bool started, found_any;
    Arena arena;
    Names roots; // the real paths of the inputs so far and of the links that were followed
} Walk;

// An input without systems is a failure.
Next walk_next(Walk *walk, Error *error);
void walk_close(Walk *walk);
