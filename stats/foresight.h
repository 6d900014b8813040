// How much data there is, as far as its start shows. The network decides by that whether to use
// tables, which changes its rounding, and every part must decide as a single run does.
#pragma once

#include "models/volume.h"
#include "stats/stream.h"

// Reads the types of the first frames. It stops at a fault, which the reading proper will report.
Volume foresee_volume(const StreamSource *source);
