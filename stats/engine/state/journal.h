// A job's state in files. A job reads its data once or several times. The journal notes what each
// reading adds up, in a saved part or a checkpoint; it begins a reading with what a checkpoint
// holds; and for a merge it stands in for the data. Files only grow, so a save costs the same
// however long the run has been.
#pragma once

#include "base/files/output.h"
#include "stats/engine/state/replay.h"

typedef struct Journal Journal;

// The run's warnings, which files keep for a merge or a run that continues.
typedef struct {
    const char *(*at)(int index); // NULL past the last
    Warn *add;
} WarningLog;

typedef struct {
    json_t *job; // from state_job_new
    Budget *budget;
    WarningLog warnings;
    // The rest may be zero, but one of the first two is needed.
    const Output *save;
    const char *checkpoint;
    double save_seconds;             // between saves of the checkpoint
    void (*resumed)(int64_t frames); // called for each reading that a checkpoint has frames of
} JournalSpec;

// NULL on failure. What is passed must outlive the journal. A checkpoint is made if there is none.
Journal *journal_open(const JournalSpec *spec, Error *error);
Journal *journal_open_parts(const char *const *paths, int count, Budget *budget,
                            WarningLog warnings, Error *error);

// These accept NULL.
bool journal_saves_part(const Journal *journal);
bool journal_merges(const Journal *journal);

// It belongs to the journal.
const json_t *journal_job(const Journal *journal);

// After the last reading: completes the saved part, or checks that merged parts hold no more.
bool journal_finish(Journal *journal, Error *error);

// Removes the checkpoint if the job is `done`, or if it is new and holds nothing. Accepts NULL.
void journal_close(Journal *journal, bool done);

// Saves the checkpoint, and keeps the job from going on, for a process that is about to end. Any
// thread may call this.
bool journal_save_and_stop(Journal *journal, Error *error);

// The rest is for one reading.

// Replays what is there. Unless this is a merge, it also fills in the caller's part of the
// partition, and how far the reading had come. What is passed must last until journal_end.
bool journal_begin(Journal *journal, const Replay *replay, Partition *partition,
                   ReadPosition *position, Error *error);

// The codec's sums may change, and frames be added, only between these two. `position` is NULL if
// that failed, and the result is then false.
void journal_enter(Journal *journal);
bool journal_leave(Journal *journal, const ReadPosition *position, Error *error);

// Writes the record that is in the writer, and empties that.
bool journal_add_frames(Journal *journal, int64_t position, RecordWriter *record, Error *error);

// `position` is NULL if the reading failed: a checkpoint then keeps what was done, and the result
// is false.
bool journal_end(Journal *journal, const ReadPosition *position, Error *error);
