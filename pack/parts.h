// Packing on several machines: which of the sources each --part packs. See also join.h.
#pragma once

#include "formats/data/pack/index.h"
#include "formats/data/reader.h"

// Narrows `data` to part `part->number` of `part->count`, and fills in the rest of `part`. Parts
// are consecutive and have about equally many systems; an input that is no folder counts as one.
// The part holds at most `*most_systems`. All results belong to the arena.
bool part_plan(ReaderOptions *data, PartInfo *part, int64_t *most_systems, Arena *arena,
               Error *error);
