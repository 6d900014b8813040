// The frames among which --dedup and split choose: the system of each, and its class of repeats.
#pragma once

#include "pack/choice.h"
#include "pack/repeats/repeats.h"

// Frames are numbered from 0 as they are added.
typedef struct {
    Repeats repeats;
    DiskArray systems; // of each frame
} FrameList;

// As repeats_init. Always call frame_list_close.
void frame_list_init(FrameList *list, bool with_labels, Budget *budget);
void frame_list_close(FrameList *list);

bool frame_list_add(FrameList *list, const Span *span, Error *error);

// The first frame of the frame's class, once repeats_find has run.
int64_t frame_list_class(FrameList *list, int64_t frame);
int64_t frame_list_system(FrameList *list, int64_t frame);

// Reports a failure of those two, or of the choice that was made from them.
bool frame_list_check(const FrameList *list, const Choice *choice, Error *error);
