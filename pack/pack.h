// Packs systems in one pass: read, group, compress, write.
#pragma once

#include "base/output.h"
#include "base/progress.h"
#include "formats/hdf5/codec.h"
#include "formats/reader.h"

typedef struct {
    ReaderOptions data; // the inputs, type map, threads, budget and `skipped`
    Compression compression;
    Progress progress;
} PackOptions;

typedef struct {
    int64_t systems, frames, atoms;
    int groups, types;
} PackTotals;

// Writes the pack to the output's temporary file. The caller commits it.
bool pack_systems(const PackOptions *options, Output *output, PackTotals *totals, Error *error);
