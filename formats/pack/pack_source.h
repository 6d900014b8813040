// Frames from a pack or a manifest.
#pragma once

#include "formats/source.h"

// Chosen arrays come set by set, which is fastest. All arrays come in the order of the pack's
// sources, with their records, and with paths in one tree of the pack's inputs.
// NULL on failure; the source's `close` frees it.
Source *pack_source_open(const ReaderOptions *options, int input, Error *error);

// All arrays of the first input, where `input` and `path` of spans and records are as in the pack.
Source *pack_source_open_as_is(const ReaderOptions *options, Error *error);

// Checks that the pack opens, and gives the sum of Batch.work over it.
bool pack_source_work(const char *path, int64_t *work, Error *error);
