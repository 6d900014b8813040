// Finds the DeePMD systems under some folders, in sorted order. Links are followed, and a folder
// that several paths lead to is visited once.
#pragma once

#include "base/names.h"
#include "base/pipeline.h"
#include "formats/inputs.h"
#include "formats/systems/files.h"

#include <limits.h>

enum { MAX_FOLDER_DEPTH = 100 };

typedef struct {
    Listing listing;
    int next;
    size_t path_length;
    char *real_path;
    bool stray; // it has frames but no type.raw, and that has been reported
} WalkLevel;

// Starts as {.inputs = ..., .parts = ..., .input = FIRST, .end = LAST + 1}, and must not move.
typedef struct {
    const char *const *inputs;
    const InputPart *parts;
    int input, end;

    // Set by walk_next. `listing` is NULL for an entry that cannot be followed.
    char path[PATH_MAX];
    const char *relative_path;
    const Listing *listing;
    bool broken; // the failure is of the system at `path` alone, and the walk can go on

    WalkLevel levels[MAX_FOLDER_DEPTH];
    int depth;
    const InputPart *part;
    int member;                       // the next of the part
    size_t input_length, root_length; // of the starts of `path` that they are
    bool started, found_any;
    Arena arena;
    Names roots; // the real paths of the inputs so far and of the links that were followed
} Walk;

// An input without systems is a failure.
Next walk_next(Walk *walk, Error *error);
void walk_close(Walk *walk);
