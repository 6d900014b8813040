// Writes frames as extended XYZ, with the keys that ASE, MACE and GPUMD read.
#pragma once

#include "base/frames.h"

#include <stdio.h>

// Whether the format has a place for the array, under its name.
bool xyz_can_hold(const Span *frame, const Array *array);

// `frame` is a span of one frame, with type names and without padding. Numbers have the digits
// that bring their bits back. Errors stay in the stream.
void xyz_write_frame(FILE *out, const Span *frame);
