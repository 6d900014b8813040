// Which systems and frames are read: --include, --exclude and --exclude-from.
#pragma once

#include "base/names.h"
#include "formats/data/selection/origin.h"

typedef struct {
    const char *text;
    bool include, used;
    bool is_name; // see selection_note_name
} PathPattern;

typedef struct {
    int64_t *frames; // ascending
    int frame_count;
    uint32_t reading; // stands for the input and the form in which it first fitted; 0 until then
    bool whole;
    bool used; // the system was met, and its last listed frame
    bool is_name;
} ExcludedSystem;

// Starts as {.entries.arena = ARENA}, which then owns all of it. Once it is filled, any number of
// threads may ask it. The functions that ask accept NULL, which selects everything.
typedef struct {
    PathPattern *patterns;
    int pattern_count;
    Names entries;
    ExcludedSystem *exclusions; // goes with `entries`
    bool has_whole;             // some entry has no frame
    int ambiguity;              // 0, or 1 while `refusal` is being written, or 2
    Error refusal;
} Selection;

// A shell pattern for a system, or for a folder above it.
bool selection_add_pattern(Selection *selection, const char *text, bool include, Error *error);

// Reads a list of lines "SYSTEM", "FOLDER" and "SYSTEM<TAB>FRAME".
bool selection_exclude_from(Selection *selection, const char *list, Error *error);

// Says that some system has this name. An entry that spells it then stands for that system alone,
// and not for one within it or for another input's. So a list of names is never ambiguous.
void selection_note_name(Selection *selection, const char *name);

// `path` is relative to the origin.
bool selection_has_system(Selection *selection, const DataOrigin *origin, const char *path);

// Whether frame `first` of a selected system is selected. Shortens `*frames` to those from there on
// that share the answer.
bool selection_next_run(Selection *selection, const DataOrigin *origin, const char *path,
                        int64_t first, int64_t *frames);

// Fails once an entry has fitted systems of several inputs.
bool selection_check(const Selection *selection, Error *error);

// Of the patterns and entries, in their order.
uint64_t selection_hash(const Selection *selection);

// Calls `warn` for each pattern that has matched nothing so far, and once for all such entries.
void selection_report_unused(const Selection *selection, void (*warn)(void *, const char *),
                             void *context);
