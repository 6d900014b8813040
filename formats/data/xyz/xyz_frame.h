// What the keys and columns of an extended XYZ frame mean.
#pragma once

#include "formats/data/xyz/xyz_decoding.h"

// A frame's lines after its first. They are changed.
typedef struct {
    char **lines;
    int count;
} XyzText;

// As FrameFinder.decode. `bytes` is the size of the text.
bool xyz_frame_decode(XyzFile *file, const XyzText *text, size_t bytes, FoundSystems *found,
                      DecodedFrame *frame, Error *error);
