// Adds up the sizes of all coord.npy and coord.raw files in the background, so that progress has a
// total.
#pragma once

#include "formats/data/reader.h"

typedef struct Census Census;

// Counts the inputs that are folders. NULL on failure. The arguments must outlive it.
Census *census_start(const ReaderOptions *options, const DataKind *kinds);

// The bytes, or -1 if the count has not ended or met an error.
int64_t census_result(Census *census);

// Accepts NULL.
void census_stop(Census *census);
