// Frames from DeePMD's HDF5 files, whose groups and datasets mirror a tree of systems.
#pragma once

#include "formats/data/common/source.h"

// NULL on failure; the source's `close` frees it.
DataSource *h5_source_open(const ReaderOptions *options, int input, Error *error);
