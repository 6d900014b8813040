// The HDF5 file of statistics that DeePMD-kit loads in place of its own pass over the data.
#pragma once

#include "base/files/output.h"
#include "stats/prepare/prepared.h"

#define STAT_FILE_BYTES ((size_t)4 << 20) // about what HDF5 takes to write it

bool stat_file_write(const Prepared *prepared, const Output *output, Error *error);
