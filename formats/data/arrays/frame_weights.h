// Weights that say a label is only a filler: MACE's and GPUMD's keys, and DeePMD-kit's numb_copy.
#pragma once

#include "base/frames.h"

// The arrays to read for the functions below, ending in NULL. They match in any case.
extern const char *const WEIGHT_ARRAYS[];

// Whether frame_has_weight can be false for a frame of the span.
bool span_has_weights(const Span *span);

// False if the frame's energy has zero weight. Such a frame may also lack the array "energy",
// so ask this first.
bool frame_has_weight(const Span *span, int frame);

// DeePMD-kit knows no weights but numb_copy, and would learn the fillers. This puts ZERO_WEIGHT in
// front of their names, in a span of one frame. MACE weighs a stress and a virial separately.
void frame_rename_weightless_labels(Span *frame, bool virial_is_stress);
