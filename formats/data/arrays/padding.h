// Takes the padding atoms of a mixed-type system, which have PADDING_TYPE, out of a frame.
#pragma once

#include "base/frames.h"

// `*real` becomes a span of one frame, which may have no atoms. Arrays that are not known to have
// values for each atom stay whole. It points into `span` and the arena.
bool frame_without_padding(const Span *span, int frame, Arena *arena, Span *real, Error *error);
