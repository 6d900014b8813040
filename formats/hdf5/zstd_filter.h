// HDF5 filter 32015: a chunk is one zstd frame that records its content size.
#pragma once

#include <hdf5.h>

enum { ZSTD_FILTER_ID = 32015 };

extern const H5Z_class2_t ZSTD_FILTER;
