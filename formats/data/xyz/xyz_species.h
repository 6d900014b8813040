// Turns the species of an extended XYZ frame into its types.
#pragma once

#include "formats/data/common/frame_runs.h"

// What a number in the column is.
typedef enum { SPECIES_UNSAID, SPECIES_ATOMIC_NUMBER, SPECIES_TYPE_NUMBER } SpeciesNumbers;

// The frame's `types` come as positions among `spellings`, and leave as positions among its new
// `type_names`. `type_map` names type numbers, from 1. Sets `*assumed` if only the numbers
// themselves say that they are atomic numbers.
bool xyz_species_name(const Names *spellings, SpeciesNumbers numbers, const Names *type_map,
                      Arena *arena, DecodedFrame *frame, bool *assumed, Error *error);
