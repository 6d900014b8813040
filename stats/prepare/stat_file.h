// The HDF5 file of statistics that DeePMD-kit loads in place of its own pass over the data.
#pragma once

#include "base/files/output.h"
#include "stats/prepare/prepare.h"

bool stat_file_write(const Prepared *prepared, const Output *output, Error *error);
