// Frames from an extended XYZ file, as ASE, MACE and GPUMD write it.
#pragma once

#include "formats/data/common/source.h"

// NULL on failure; the source's `close` frees it.
DataSource *xyz_source_open(const ReaderOptions *options, int input, Error *error);
