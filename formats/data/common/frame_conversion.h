// Restates, in the arrays that DeePMD-kit trains from, what a frame says in ways that it does not
// know: open sides, keys for charge and spin, and labels of zero weight.
#pragma once

#include "formats/data/common/frame_runs.h"

// Needs the values of the box and of arrays of one value, and with an open side the coordinates.
// `path` is for warnings.
bool frame_convert_for_deepmd(DecodedFrame *frame, const ReaderOptions *options, const char *path,
                              FoundSystems *found, Error *error);
