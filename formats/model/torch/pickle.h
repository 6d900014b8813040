// Reads a Python pickle as data. Nothing in it is imported or called.
#pragma once

#include "base/frames.h"
#include "base/trees/tree.h"

// Stands in for the call of a global, such as "torch._utils _rebuild_tensor_v2", with a list of
// arguments. `*result` starts as the global itself, a NODE_FOREIGN, and may be left so.
typedef bool (*PickleCall)(void *context, const char *name, Node *arguments, Node **result,
                           Error *error);

// Tuples and sets become lists; a persistent id stays as it is; an object becomes the map of its
// attributes; a key that is not text becomes "". The result lives in the arena; NULL on failure.
Node *pickle_read(Blob data, PickleCall call, void *context, Arena *arena, Error *error);
