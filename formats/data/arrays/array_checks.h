// Checks the values of loaded arrays.
#pragma once

#include "base/frames.h"

// Checks that the array, if it is a checked one of array_table.h, has finite values in all frames
// of the span. On failure, `*frame` is the first bad one.
bool array_check_finite(const Span *span, const Array *array, int *frame, Error *error);

// The same, and that periodic cells have a volume.
bool array_check_values(const Span *span, const Array *array, int *frame, Error *error);

// Only the latter, with a message that names the frame. It is for the frames of a pack that are
// chosen, since older packs can hold such cells, and must still verify and unpack.
bool span_check_cells(const Span *span, Error *error);
