// Finds frames that are the same but for the order of their atoms and rounding. A frame's keys
// place it in one cell of a grid, or in several near their borders, so frames that match share a
// cell. Frames that are linked by shared cells are candidates, and only those are compared.
#pragma once

#include "base/files/disk_sort.h"
#include "base/names.h"
#include "pack/repeats/frame_classes.h"
#include "pack/repeats/frame_match.h"

// Frames are numbered from 0 as they are added.
typedef struct {
    Arena arena, scratch;
    Names types;
    ValueFile values;
    DiskSort cells;
    int64_t frames;
    FrameClasses classes;
} Repeats;

// Without labels, matches chain into classes. With them, frames must also agree in all other
// arrays, and each frame of a class matches its first.
// It must not move afterwards. Always call repeats_close.
void repeats_init(Repeats *repeats, bool with_labels, Budget *budget);
void repeats_close(Repeats *repeats);

bool repeats_add(Repeats *repeats, const Span *span, Error *error);

// After the last span, fills in `classes`.
bool repeats_find(Repeats *repeats, Error *error);

// The number in `types` of one of the span's types, or -1 on failure.
int repeats_type(Repeats *repeats, const Span *span, int type, Error *error);
