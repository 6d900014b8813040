// When two frames match, and numbers that show quickly that they do not.
#pragma once

#include "pack/repeats/frame_values.h"

// For each coordinate and cell component, in Å, and for each value of a label.
#define REPEAT_TOLERANCE 1e-4

// Whether each atom of one frame has its own partner in the other, and all values agree.
bool frames_match(ValueFile *file, int64_t a, int64_t b, Arena *scratch, bool *match, Error *error);

// A frame's profile is a list of numbers that does not depend on the order of its atoms.
size_t frame_profile_size(const FrameValues *frame);

// Reorders the frame's atoms. Returns the slack: no number differs by more than that from the same
// one of a frame that matches.
double frame_profile(const ValueFile *file, FrameValues *frame, double *profile);

// A few such numbers, which are cheaper but see only the positions. Returns their slack, which is
// less than 3 tolerances.
enum { FRAME_KEYS = 6 };
double frame_keys(const ValueFile *file, const FrameValues *frame, double keys[FRAME_KEYS]);
