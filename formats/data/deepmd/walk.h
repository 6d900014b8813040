// Finds the DeePMD systems under some folders, in sorted order. Links are followed, and a folder
// that several paths lead to is visited once.
#pragma once

#include "base/names.h"
#include "base/pipeline.h"
#include "formats/data/common/reader_options.h"
#include "formats/data/deepmd/folder_entries.h"

#include <limits.h>

enum { MAX_FOLDER_DEPTH = 100 };

// The files at which a walk stops too. It never looks into a system's sets.
typedef enum {
    WALK_NO_FILES,
    WALK_DATA_FILES, // those that look like data
    WALK_ALL_FILES   // and all others, but for those beside a type.raw
} WalkFiles;

typedef enum { NO_FILE, FILE_OF_SYSTEM, FILE_BELOW_SYSTEM, FILE_OUTSIDE_SYSTEMS } FilePlace;

typedef struct {
    FolderEntries entries;
    ArenaMark mark;
    size_t path_length;
    const char *real_path;
    bool in_system;           // it is a system, or lies in one
    bool in_untyped;          // the same for a folder that has frames but no type.raw
    bool untyped_is_reported; // of this very folder
} WalkLevel;

typedef struct {
    const char *const *inputs;
    const InputSubset *subsets;
    WalkFiles files;
    int input, end;  // the caller sets them to the first input, and to the last + 1
    bool is_lenient; // an input may lack systems, or lie in an earlier one

    // Set by walk_next, which finds a system, a file, or else an entry that cannot be followed.
    char path[PATH_MAX];
    const char *relative_path;
    const Listing *listing; // of a system
    FilePlace file;
    bool broken; // the failure is of the system at `path` alone, and the walk can go on

    WalkLevel levels[MAX_FOLDER_DEPTH];
    int depth;
    const InputSubset *subset;
    int member;                       // the next of the part
    size_t input_length, root_length; // of the starts of `path` that they are
    bool started, found_any;
    Arena arena, level_arena;
    Names roots; // the real paths of the inputs so far and of the links that were followed
} FolderWalk;

// It must not move once it has begun.
FolderWalk walk_new(const ReaderOptions *options, WalkFiles files);

// An input without systems is a failure.
Next walk_next(FolderWalk *walk, Error *error);
void walk_close(FolderWalk *walk);
