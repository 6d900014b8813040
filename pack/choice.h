// Which frames to pack, numbered in the order in which they are read. One thread uses it at a time.
#pragma once

#include "base/files/disk_array.h"

typedef struct {
    DiskArray frames;  // of bool
    DiskArray systems; // the new number of each system, from 1; 0 if none of its frames stay
    int64_t frame_count, kept_systems;
} Choice;

Choice choice_new(Budget *budget);

// Accepts a choice that is all zero.
void choice_free(Choice *choice);

// Decides on the next frame. Systems come in ascending order.
void choice_add(Choice *choice, int64_t system, bool keep);

bool choice_has_frame(Choice *choice, int64_t frame);

// The system's new number, or -1 if none of its frames stay.
int64_t choice_system(Choice *choice, int64_t system);

// As disk_array_check.
bool choice_check(const Choice *choice, Error *error);
