// How much data there is, as far as its start shows. The network decides by that whether to use
// tables, which changes its rounding, and every part must decide as a single run does.
#pragma once

#include "models/layers/data_size.h"
#include "stats/engine/reading/reading.h"

// Reads the types of the first frames. It stops at a fault, which the reading proper will report.
DataSize prescan_data_size(const ReadingSpec *spec);
