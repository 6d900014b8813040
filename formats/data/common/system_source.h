// A source of any input that can be described as DeePMD systems. A Finder does the describing.
#pragma once

#include "formats/data/common/source.h"
#include "formats/data/deepmd/system.h"

// What a finder finds at one go.
typedef struct {
    Arena arena; // owns all of it
    System *systems;
    int count;
    void *found; // for the finder, from `find` to `scan`
    int found_count;
    Names notes;
    Blob *records;
    DataHash *hashes; // of the systems, if there is a share
} Bundle;

typedef struct Finder Finder;

struct Finder {
    const ReaderOptions *options;
    // Fills an empty bundle. One thread at a time.
    Next (*find)(Finder *finder, Bundle *bundle, Error *error);
    // Completes the bundle's systems, and leaves only sound and selected ones. Runs in parallel.
    bool (*scan)(Finder *finder, Bundle *bundle, Error *error);
    // `complete` says that all was read.
    void (*close)(Finder *finder, bool complete);
    bool waits; // `scan` mostly waits for small reads, so more threads than cores help
};

// Takes over the finder, also on failure, which gives NULL. The source's `close` frees both.
Source *system_source_open(Finder *finder, Error *error);

// Whether the system at that path of the input is to be read.
bool finder_selects(const Finder *finder, int input, const char *relative_path);

// Messages that are passed on in the order of the input. A NOTE_UNSTORED or NOTE_WARNING that
// repeats an earlier one is dropped.
typedef enum {
    NOTE_SKIPPED = 's',
    NOTE_UNSTORED = 'u',
    NOTE_BROKEN = 'b',
    NOTE_WARNING = 'w'
} NoteKind;
bool bundle_note(Bundle *bundle, NoteKind kind, Error *error, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

// Takes the error as that of one broken system. True if reading goes on without that system.
bool bundle_reject(const Finder *finder, Bundle *bundle, Error *error);

// For finders that walk: adds a system, unless it is not selected. Copies all it is given.
enum { BUNDLE_SYSTEMS = 16 };
bool bundle_add_folder(const Finder *finder, Bundle *bundle, const System *system, Error *error);

// The `scan` that goes with bundle_add_folder.
bool bundle_scan_folders(const Finder *finder, SystemStorage *storage, Bundle *bundle,
                         Error *error);
