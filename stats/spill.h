// A temporary file of each frame's target, so that frames can be judged after the fit without being
// kept in memory or predicted again.
#pragma once

#include "stats/tally.h"

#include <limits.h>
#include <stdio.h>

typedef struct {
    double label, target;
} SpilledFrame;

// Consecutive frames of one system and one composition.
typedef struct {
    int64_t system, first_frame;
    int frames;
    int path_bytes; // 0 if the system is that of the run before
} SpilledRun;

// Zero is closed.
typedef struct {
    FILE *file;
    int64_t last_system, system_count;
    // Set by spill_next.
    SpilledRun run;
    Composition composition;
    char path[PATH_MAX];
    int frames_left;
} Spill;

// The file is in TMPDIR, or else /var/tmp, and has no name.
bool spill_open(Spill *spill, Error *error);
void spill_close(Spill *spill);

// Says that `count` frames of the span, from `frame` on, come next. Write errors show on rewinding.
void spill_start(Spill *spill, const Span *span, int frame, int count,
                 const Composition *composition);

static inline void spill_add(Spill *spill, SpilledFrame frame) {
    fwrite_unlocked(&frame, sizeof frame, 1, spill->file);
}

// Goes back to the start, for reading. Also reports any error of the reading so far.
bool spill_rewind(Spill *spill, Error *error);

// Reads the next frame; false at the end. `*starts_run` says whether the run is new.
bool spill_next(Spill *spill, SpilledFrame *frame, bool *starts_run);

// The number, in its system, of the frame that was read last.
static inline int64_t spill_frame_number(const Spill *spill) {
    return spill->run.first_frame + spill->run.frames - spill->frames_left - 1;
}
