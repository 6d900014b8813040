// Frames from DeePMD's LMDB format: a folder with a data.mdb, or that file alone.
#pragma once

#include "formats/data/common/source.h"

// NULL on failure; the source's `close` frees it.
DataSource *lmdb_source_open(const ReaderOptions *options, int input, Error *error);
