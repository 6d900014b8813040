// Reads the constants of a TensorFlow GraphDef, which is a protocol buffer.
#pragma once

#include "base/frames.h"
#include "base/trees/tree.h"

// Whether a file that starts like this is one.
bool graph_def_starts(Blob start);

// A map from the names of its frozen variables to tensors, and of its string constants to texts.
// It lives in the arena and points into `graph`. NULL on failure.
Node *graph_def_read(Blob graph, Arena *arena, Error *error);
