// A run's state files: those of --save and --checkpoint, or the parts of a merge.
#pragma once

#include "stats/engine/state/journal.h"
#include "tools/cli/cli.h"

typedef struct {
    const char *command;
    bool merging;
    PartNumber part;
    const char *save, *checkpoint;
    double save_seconds;
    const char *first_part; // of a merge
    Journal *journal;       // NULL for a plain run
} Parts;

// Exits on wrong usage if the option is given, and this run only saves a part.
void parts_leave_to_merge(const Parts *parts, const char *option, bool is_given);

// Whether parts_start has anything to do.
static inline bool parts_keep_state(const Parts *parts) {
    return parts->merging || parts->save || parts->checkpoint;
}

// For a merge, before the next two: opens the parts, which stand where the inputs would.
bool parts_open(Parts *parts, const ReaderOptions *files, Error *error);

// What the parts were made with. NULL if there is no such thing; else it belongs to the parts.
json_t *parts_option(const Parts *parts, const char *key);
json_t *parts_details(const Parts *parts);

// Opens the journal, or for a merge checks the options that are not null. Both objects are as for
// state_job_new, and are taken over. The options that choose and name the data are added.
bool parts_start(Parts *parts, json_t *options, json_t *details, Error *error);

// Call this after the work and before the results are written.
bool parts_finish(Parts *parts, Error *error);

// Always call it. `done` says that the outputs are committed, so that the checkpoint can go.
void parts_close(Parts *parts, bool done);

// A hash as JSON: a new reference.
json_t *parts_hash_json(uint64_t hash);
