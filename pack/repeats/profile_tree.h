// Finds the matches among frames that are all alike, with a k-d tree of their profiles. A fork
// takes the number in which its frames differ most, so it follows whatever the data varies.
#pragma once

#include "pack/repeats/frame_classes.h"
#include "pack/repeats/frame_values.h"

// `members` holds `count` ascending numbers, as uint32_t, of frames of one kind. Joins each frame
// with the earlier ones that it matches. With labels, it is joined with just one, which is the
// first of its class.
bool profile_tree_join(ValueFile *file, DiskArray *members, int64_t count, FrameClasses *classes,
                       Arena *scratch, Error *error);
