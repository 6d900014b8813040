// Which systems and frames are read: --include, --exclude and --exclude-from.
#pragma once

#include "base/names.h"

typedef struct {
    const char *text;
    bool include, used;
} PathPattern;

typedef struct {
    int64_t *frames; // ascending
    int64_t frame_count;
    bool whole;
    bool used; // the system was met, and its last listed frame
} ExcludedSystem;

// Starts as {.paths.arena = ARENA}, which then owns all of it. Once it is filled, any number of
// threads may ask it. The functions that ask accept NULL, which selects everything.
typedef struct {
    PathPattern *patterns;
    int pattern_count;
    Names paths;
    ExcludedSystem *exclusions; // goes with `paths`
} Selection;

// A shell pattern for a system's path, or for a folder above it.
bool selection_add_pattern(Selection *selection, const char *text, bool include, Error *error);

// Reads a list of lines "SYSTEM" and "SYSTEM<TAB>FRAME".
bool selection_exclude_from(Selection *selection, const char *list, Error *error);

// `path` is relative to the input.
bool selection_has_system(Selection *selection, const char *path);

// Whether frame `first` of a selected system is selected. Shortens `*frames` to those from there on
// that share the answer.
bool selection_next_run(Selection *selection, const char *path, int64_t first, int64_t *frames);

// Of the patterns and entries, in their order.
uint64_t selection_hash(const Selection *selection);

// Whether some pattern or entry has matched nothing so far; if so, describes that in `text`.
bool selection_find_unused(const Selection *selection, char *text, size_t size);
