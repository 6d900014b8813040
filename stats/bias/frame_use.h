// Which frames are in the fit: those that have an energy, and a weight other than zero.
#pragma once

#include "stats/engine/reading/reading.h"

// State files hold these numbers.
typedef enum { FRAME_UNLABELLED, FRAME_FITTED, FRAME_OF_ZERO_WEIGHT } FrameUse;

// Cuts the batch's spans where a weight turns to zero or back, so that each has one use.
bool frame_use_split_spans(BatchItem *item, Error *error);

// For a span that has one use.
FrameUse frame_use_of(const Span *span);
