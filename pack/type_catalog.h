// Numbers a pack's types as they first occur, and picks the compositions that get a
// group of their own. DeePMD-kit samples a few batches of every group for its starting bias, so a
// type that is in such a group is always in its sample.
#pragma once

#include "base/frames.h"
#include "base/names.h"

enum { COMPOSITIONS_PER_TYPE = 3, NO_COMPOSITION = -1 };

// Starts as {.names.arena = ARENA, .compositions.arena = ARENA}.
typedef struct {
    Names names, compositions;
    int type_count;
    int chosen[MAX_TYPES]; // how many of the compositions contain each type
} TypeCatalog;

// Translates the types of one frame of the span into `types`.
// `*composition` becomes the number of the chosen composition, or NO_COMPOSITION.
bool catalog_add_frame(TypeCatalog *catalog, const Span *span, int frame, int32_t *types,
                       int *composition, Error *error);
