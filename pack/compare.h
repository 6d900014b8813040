// Compares a pack with its sources, system by system and frame by frame.
#pragma once

#include "base/progress.h"
#include "formats/data/pack/pack_file.h"
#include "formats/data/reader.h"

// Fails at the first thing that the pack holds and the sources do not. `sources->skipped` is told
// of each thing that only they hold. The arena is scratch space, and must be empty.
bool pack_compare(PackFile *pack, const ReaderOptions *sources, const Progress *progress,
                  int64_t *frames, Arena *arena, Error *error);
