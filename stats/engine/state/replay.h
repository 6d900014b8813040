// What state files hold of one reading of the data, and how it is brought back.
#pragma once

#include "base/trees/records.h"
#include "formats/data/selection/partition.h"
#include "stats/engine/state/numbering.h"
#include "stats/engine/state/state_file.h"

enum { TYPES_NAMED = 1, TYPES_UNNAMED = 2 };

// How far a reading has come. The lists belong to whoever fills it in.
typedef struct {
    DataMark mark;
    int64_t atoms;
    int naming;        // what kinds of system it has met
    const Name *names; // the numbering's
    int name_count;
    const int32_t *seen; // the types that have occurred
    int seen_count;
} ReadPosition;

// From a file's numbers of types to the numbering's.
typedef struct {
    int32_t *numbers;
    int count;
} SavedTypes;

int take_type(Cursor *cursor, const SavedTypes *types);

// How a command's sums go into a state file and come back. A record that is not as expected is
// noted in its cursor.
typedef struct {
    void *context;
    // Writes the sums so far, as one list.
    void (*save)(void *context, RecordWriter *out);
    // Adds the items of such a list to the sums.
    void (*restore)(void *context, Cursor *sums, const SavedTypes *types);
    // Takes a record of frames again. NULL if none are written.
    bool (*replay)(void *context, Cursor *record, const SavedTypes *types, Error *error);
} StateCodec;

// Writes a record of sums.
void read_position_encode(const ReadPosition *position, const StateCodec *codec, RecordWriter *out);

typedef struct {
    const StateCodec *codec;
    Numbering *numbering;
    Arena *arena; // owns the results
} Replay;

// Receives each warning that a file holds.
typedef void Warn(const char *warning);

// These hand the files' next reading to the codec, with the frames in the order of the data, and
// leave each file after it. Parts must be whole and of the same data.
bool replay_parts(const Replay *replay, Warn *warn, StateFile *files, int count, Error *error);

// A checkpoint counts up to its last sound sums. Without any, `*position` is zero. It has no names.
bool replay_checkpoint(const Replay *replay, Warn *warn, StateFile *file, ReadPosition *position,
                       bool *ended, Error *error);

// Passes on the warnings that follow a saved part's last reading. Fails if anything else does.
bool replay_last_warnings(StateFile *file, Warn *warn, Budget *budget, Error *error);

// Fails if the systems of these files were of both kinds.
bool replay_check_naming(int naming, Error *error);
