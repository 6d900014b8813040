// What a format implements to be read as DeePMD systems. `find` goes through the input in order and
// does as little as it can; `scan` does the rest, in parallel. system_source.h cuts the systems
// into batches.
#pragma once

#include "base/pipeline.h"
#include "formats/data/common/reader_options.h"
#include "formats/data/common/system.h"

// What one call of `find` yields: a few systems, or stored frames that `scan` makes systems of.
typedef struct {
    Arena arena; // owns all of it
    System *systems;
    int count;
    void *stored; // for the finder, from `find` to `scan`
    int stored_count;
    Names notes;      // see found_add_note
    Blob *records;    // of the systems, if all arrays are read
    DataHash *hashes; // of the systems, if there is a partition
} FoundSystems;

typedef struct SystemFinder SystemFinder;

struct SystemFinder {
    const ReaderOptions *options;
    // Fills `found`, which is empty. One thread at a time.
    Next (*find)(SystemFinder *finder, FoundSystems *found, Error *error);
    // Completes its systems, and leaves only sound and selected ones. Runs in parallel.
    bool (*scan)(SystemFinder *finder, FoundSystems *found, Error *error);
    // `complete` says that all was read.
    void (*close)(SystemFinder *finder, bool complete);
    bool waits; // `scan` mostly waits for small reads, so more threads than cores help
};

// Whether the system at that path of the input is to be read.
bool finder_selects(const SystemFinder *finder, int input, const char *relative_path);

// Messages that are passed on in the order of the input. A NOTE_UNSTORED or NOTE_WARNING that
// repeats an earlier one is dropped.
typedef enum {
    NOTE_SKIPPED = 's',
    NOTE_UNSTORED = 'u',
    NOTE_BROKEN = 'b',
    NOTE_WARNING = 'w'
} NoteKind;
bool found_add_note(FoundSystems *found, NoteKind kind, Error *error, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

// Takes the error as that of one broken system. True if reading goes on without that system.
bool finder_reject(const SystemFinder *finder, FoundSystems *found, Error *error);

// As selection_next_run, for the frames of a system.
bool finder_selects_run(const SystemFinder *finder, const System *system, int64_t first,
                        int64_t *frames);
