// Adds up the sizes of all coord.npy and coord.raw files in the background, so that progress has a
// total.
#pragma once

#include "formats/data/common/reader_options.h"

typedef struct TotalSize TotalSize;

// Counts the inputs that are folders. NULL on failure. The arguments must outlive it.
TotalSize *total_size_start(const ReaderOptions *options, const DataKind *kinds);

// The bytes, or -1 if the count has not ended or met an error.
int64_t total_size_result(TotalSize *total_size);

// Accepts NULL.
void total_size_stop(TotalSize *total_size);
