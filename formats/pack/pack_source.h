// Frames from a pack.
#pragma once

#include "formats/source.h"

// NULL on failure; the source's `close` frees it.
Source *pack_source_open(const ReaderOptions *options, int input, Error *error);

// Checks that the pack opens, and gives the sum of Batch.work over it.
bool pack_source_work(const char *path, int64_t *work, Error *error);
