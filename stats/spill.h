// A temporary file of each frame's target, so that frames can be judged after the fit without being
// kept in memory or predicted again. It is read by system and frame, in whatever order it was
// written.
#pragma once

#include "stats/tally.h"

#include <stdio.h>

typedef struct {
    double label, target;
} SpilledFrame;

// Consecutive frames of one system and one composition.
typedef struct {
    int64_t system, first_frame;
    int frames;
    int name_bytes; // 0 if it goes on with the system of the run before
    int atoms;
    int16_t type_count, periodic;
} SpilledRun;

typedef struct SpillBlock SpillBlock;

// Zero is closed.
typedef struct {
    FILE *file;
    size_t bytes, name_bytes; // of the file, and of the longest name
    bool shuffled;
    SpilledRun run;          // that was written or read last
    Composition composition; // of the frame that was read last

    SpillBlock *blocks; // the parts of the file that were read lately
    char *name;
    size_t offset, system_offset;
    int64_t system;
    int frames_left; // in the run
    bool failed;
    Error error;
} Spill;

// The file is in TMPDIR, or else /var/tmp, and has no name.
bool spill_open(Spill *spill, Error *error);
void spill_close(Spill *spill);

// Says that `count` frames of the span, from `frame` on, come next. Write errors show on finishing.
void spill_start(Spill *spill, const Span *span, int frame, int count,
                 const Composition *composition);

static inline void spill_add(Spill *spill, SpilledFrame frame) {
    fwrite_unlocked(&frame, sizeof frame, 1, spill->file);
}

// Ends the writing. The spill can be read for as long as the arena lives.
bool spill_finish(Spill *spill, Arena *arena, Error *error);

// Goes back to before the first system. Also reports any error of the reading so far.
bool spill_rewind(Spill *spill, Error *error);

// False at the end.
bool spill_next_system(Spill *spill);

// Goes back to before the system's first frame.
void spill_restart_system(Spill *spill);

// False at the system's end. `*changed` says whether the frame is the system's first, or has
// another composition than the one before.
bool spill_next_frame(Spill *spill, SpilledFrame *frame, bool *changed);

// The system's name, until the next call.
const char *spill_name(Spill *spill);

// The number, in its system, of the frame that was read last.
static inline int64_t spill_frame_number(const Spill *spill) {
    return spill->run.first_frame + spill->run.frames - spill->frames_left - 1;
}
