// Frames from a pack or a manifest.
#pragma once

#include "formats/data/common/source.h"
#include "formats/data/pack/pack_file.h"
#include "formats/data/pack/pack_selection.h"

// Chosen arrays come set by set, which is fastest. All arrays come in the order of the pack's
// sources, with their records, and with paths in one tree of the pack's inputs.
// NULL on failure; the source's `close` frees it. `selection`, which may be NULL, only tells a
// partition what is work; the reader applies it.
DataSource *pack_source_open(const ReaderOptions *options, int input,
                             const PackSelection *selection, Error *error);

// All arrays of the first input, where `input` and `path` of spans and records are as in the pack.
DataSource *pack_source_open_as_is(const ReaderOptions *options, Error *error);

// The sum of Batch.source_size over the pack.
int64_t pack_source_size(const PackFile *pack);
