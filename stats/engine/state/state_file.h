// The records of a saved part or a checkpoint, as docs/state-format.md specifies them.
#pragma once

#include "base/frames.h"
#include "base/pipeline.h"

#include <jansson.h>
#include <stdio.h>
#include <sys/types.h>

enum { STATE_VERSION = 2 }; // it only adds to version 1

typedef enum {
    RECORD_JOB = 'J',
    RECORD_FRAMES = 'F',
    RECORD_WARNING = 'W',
    RECORD_SUMS = 'S',
    RECORD_END = 'E', // the sums of a reading that is complete
} RecordKind;

// Between two records.
typedef struct {
    off_t offset;
    uint64_t hash; // of all before
} StatePlace;

enum { RECORD_HEAD_BYTES = 13 };

// Starts as zero but for the first two, which the caller owns.
typedef struct {
    FILE *stream;
    const char *name;
    StatePlace place;
    // For reading: the head of the next record, which is not checked until that is read.
    unsigned char head[RECORD_HEAD_BYTES];
    size_t head_bytes; // 0 at the end of the file
} StateFile;

// Whether the file starts as a state does.
bool state_file_probe(const char *path);

// These go first, at the start of the stream. The result is a new reference; NULL on failure.
bool state_file_write_job(StateFile *file, const json_t *job, Error *error);
json_t *state_file_read_job(StateFile *file, Budget *budget, Error *error);

bool state_file_write(StateFile *file, RecordKind kind, int64_t position, Blob content,
                      Error *error);

// Of the next record.
RecordKind state_file_kind(const StateFile *file);
int64_t state_file_position(const StateFile *file);

// Reads the next record into the arena. NEXT_END if no whole and sound one follows; seek then.
Next state_file_read(StateFile *file, Arena *arena, Blob *content, Error *error);

// The same where a record must follow.
bool state_file_take(StateFile *file, Arena *arena, Blob *content, Error *error);

// Goes to a place, for reading.
bool state_file_seek(StateFile *file, StatePlace place, Error *error);

// Drops all from a place on, for writing there in this version.
bool state_file_cut(StateFile *file, StatePlace place, Error *error);

// Says so, and returns false.
bool state_file_damaged(const StateFile *file, Error *error);
