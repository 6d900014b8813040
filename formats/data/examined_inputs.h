// What the reader finds out about its inputs before it reads them: their kinds, and how their
// systems are named.
#pragma once

#include "formats/data/reader.h"

typedef struct {
    DataKind *kinds;
    const DataOrigin **origins; // for each input: its own, or one for each input of a pack
    int64_t
        file_size; // the sum of Batch.source_size over all but folders; negative if it is unknown
} ExaminedInputs;

// Also tells the selection which of its entries are systems' names. The results are in the arena.
bool inputs_examine(const ReaderOptions *options, Arena *arena, ExaminedInputs *inputs,
                    Error *error);
