// Finds, among a span's arrays, what a network takes of each frame.
#pragma once

#include "base/frames.h"
#include "models/network.h"

enum { MAX_INPUT_ARRAYS = 16 };

// Writes the names of the arrays to read, and then NULL.
void frame_inputs_list_arrays(const Network *network, const char *arrays[MAX_INPUT_ARRAYS + 1]);

// All of a frame but its outputs, in the worker's `pass`. `numbering` goes from the span's types to
// the model's. A failure is left in the worker's stream.
NetworkFrame frame_inputs_read(const Network *network, WorkerState *state, const Span *span,
                               int number, const int32_t *numbering);
