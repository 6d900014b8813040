// What the keys and columns of an extended XYZ frame mean.
#pragma once

#include "formats/frames/frame_runs.h"

typedef struct {
    const ReaderOptions *options;
    const char *path;
    unsigned labels_seen; // a bit for each XyzLabel; threads add to it
} XyzFile;

// A frame's lines after its first. They are changed.
typedef struct {
    char **lines;
    int count;
} XyzText;

// As DecodeFrame. `bytes` is the size of the text.
bool xyz_frame_decode(XyzFile *file, const XyzText *text, size_t bytes, Bundle *bundle,
                      Frame *frame, Error *error);

// Once all frames are decoded, warns of labels that were expected and never found.
void xyz_warn_of_missing_labels(const XyzFile *file);
