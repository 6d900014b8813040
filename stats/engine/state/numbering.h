// Gives each atom type one number across all the systems: the model's, if there is a model.
#pragma once

#include "base/frames.h"
#include "base/names.h"

typedef struct {
    Names types;
    int initial_count; // of the types that it started with
    bool closed;       // by a model
} Numbering;

// Starts with the model's types, or else with those `given`, which may be NULL.
bool numbering_start(Numbering *numbering, const Names *model, const Names *given, Arena *arena,
                     Error *error);

// The number of the type with that name, new or old; -1 on failure.
int numbering_add(Numbering *numbering, const char *name, Error *error);

// The number of each of the span's types that occurs in it. In `arena`; NULL on failure.
const int32_t *numbering_translate(Numbering *numbering, const Span *span, Arena *arena,
                                   Error *error);

// The numbers in the order for results: the initial ones as they are, and the others by name, so
// that the order does not depend on that of the data. In the numbering's arena; NULL on failure.
const int *numbering_order(const Numbering *numbering, Error *error);
