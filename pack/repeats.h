// Finds frames that are the same but for the order of their atoms and rounding. Each frame gets
// numbers that do not depend on that order and move no further than its atoms do. Sorted by the
// first, frames that may match are neighbours, and those are compared atom by atom.
#pragma once

#include "base/disk_sort.h"
#include "base/frames.h"
#include "base/names.h"

// For each coordinate and cell component, in Å, and for each value of a label.
#define REPEAT_TOLERANCE 1e-4

// Frames are numbered from 0 as they are added.
typedef struct {
    bool with_labels; // frames must also agree in all other arrays
    Arena arena, scratch;
    Names types;
    DiskSort sort;
    FILE *values;
    size_t value_bytes;
    int64_t frames;
    uint32_t *earlier; // a frame of the same class, or the frame itself if it is the first
} Repeats;

// It must not move afterwards. Always call repeats_close.
void repeats_init(Repeats *repeats, bool with_labels, Budget *budget);
void repeats_close(Repeats *repeats);

bool repeats_add(Repeats *repeats, const Span *span, Error *error);

// After the last span, joins matching frames into classes.
bool repeats_find(Repeats *repeats, Error *error);

// The first frame of the class.
int64_t repeats_first(Repeats *repeats, int64_t frame);
void repeats_join(Repeats *repeats, int64_t a, int64_t b);

// The number in `types` of one of the span's types, or -1 on failure.
int repeats_type(Repeats *repeats, const Span *span, int type, Error *error);
