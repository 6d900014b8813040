// Checks a pack by itself, and against its sources.
#pragma once

#include "base/progress.h"
#include "formats/data/pack/pack_file.h"
#include "formats/data/reader.h"

// Checks every byte of every file, decodes every array and record, and counts the frames. Unless
// `sources` is NULL, all that the pack holds must also equal them, and `sources->skipped` is told
// of each thing that only they hold.
bool pack_verify(PackFile *pack, const ReaderOptions *sources, const Progress *progress,
                 int64_t *frames, Error *error);
