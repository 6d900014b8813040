// Converts what other programs' frames say in ways that DeePMD-kit does not know to the arrays that
// it trains from: open sides, keys for charge and spin, and labels of zero weight.
#pragma once

#include "formats/data/common/frame_runs.h"

// Needs the values of the box and of arrays of one value, and with an open side the coordinates.
// `path` is for warnings.
bool frame_convert_for_deepmd(DecodedFrame *frame, const ReaderOptions *options, const char *path,
                              FoundSystems *found, Error *error);
