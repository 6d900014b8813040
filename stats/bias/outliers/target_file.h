// A temporary file of each frame's target, so that frames can be classified after the fit without
// being kept in memory or predicted again. It is read by system and frame, in whatever order it was
// written.
#pragma once

#include "stats/bias/fit/fit_sums.h"

#include <stdio.h>

typedef struct {
    double label, target;
} FrameTarget;

// Consecutive frames of one system and one composition.
typedef struct {
    int64_t system, first_frame;
    int frames;
    int name_bytes; // 0 if it goes on with the system of the run before
    int atoms;
    int16_t type_count, periodic;
} TargetRun;

typedef struct TargetBlock TargetBlock;

// Zero is closed.
typedef struct {
    FILE *stream;
    size_t bytes, name_bytes; // of the file, and of the longest name
    bool shuffled;
    TargetRun run;           // that was written or read last
    Composition composition; // of the frame that was read last

    TargetBlock *blocks; // the parts of the file that were read lately
    char *name;
    size_t offset, system_offset;
    int64_t system;
    int frames_left; // in the run
    bool failed;
    Error error;
} TargetFile;

// The file is in TMPDIR, or else /var/tmp, and has no name.
bool target_file_open(TargetFile *file, Error *error);
void target_file_close(TargetFile *file);

// Says that `count` frames of the span, from `frame` on, come next. Write errors show on finishing.
void target_file_start(TargetFile *file, const Span *span, int frame, int count,
                       const Composition *composition);

static inline void target_file_add(TargetFile *file, FrameTarget frame) {
    fwrite_unlocked(&frame, sizeof frame, 1, file->stream);
}

// Ends the writing. The file can be read for as long as the arena lives.
bool target_file_finish(TargetFile *file, Arena *arena, Error *error);

// Goes back to before the first system. Also reports any error of the reading so far.
bool target_file_rewind(TargetFile *file, Error *error);

// False at the end.
bool target_file_next_system(TargetFile *file);

// Goes back to before the system's first frame.
void target_file_restart_system(TargetFile *file);

// False at the system's end. `*changed` says whether the frame is the system's first, or has
// another composition than the one before.
bool target_file_next_frame(TargetFile *file, FrameTarget *frame, bool *changed);

// The system's name, until the next call.
const char *target_file_name(TargetFile *file);

// The number, in its system, of the frame that was read last.
static inline int64_t target_file_frame_number(const TargetFile *file) {
    return file->run.first_frame + file->run.frames - file->frames_left - 1;
}
