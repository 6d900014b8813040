// Packing on several machines: each packs a share of the sources, and a manifest joins the parts.
#pragma once

#include "formats/data/pack/pack_writer.h"
#include "formats/data/reader.h"

// Narrows `data` to share `part->number` of `part->count`, and fills in the rest of `part`. Shares
// are consecutive and have about equally many systems; an input that is no folder counts as one.
// The share holds at most `*most_systems`. All results belong to the arena.
bool part_plan(ReaderOptions *data, PartInfo *part, int64_t *most_systems, Arena *arena,
               Error *error);

// Writes a manifest of all parts of one plan, in any order, to the output's temporary file. Their
// files must lie in its folder.
bool parts_join(const char *const *paths, int count, Output *output, ShardList *shards,
                Budget *budget, Error *error);
