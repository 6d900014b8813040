// Joins the packs that --part made into one, by writing a manifest of their files.
#pragma once

#include "formats/data/pack/pack_writer.h"

// Writes a manifest of all parts of one plan, in any order, to the output's temporary file. Their
// files must lie in its folder.
bool parts_join(const char *const *paths, int count, Output *output, ShardList *shards,
                Budget *budget, Error *error);
