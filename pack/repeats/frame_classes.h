// Frames, by number, in classes that can be joined. At first each is a class of its own.
#pragma once

#include "base/files/disk_array.h"

// Check and free `steps` as any DiskArray.
typedef struct {
    DiskArray steps; // how far back an earlier frame of the class is, or 0 for the first
} FrameClasses;

FrameClasses frame_classes_new(Budget *budget);

// The first frame of the class.
int64_t frame_classes_first(FrameClasses *classes, int64_t frame);
void frame_classes_join(FrameClasses *classes, int64_t a, int64_t b);
