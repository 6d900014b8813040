// Types that have only numbers are taken as the model's, as DeePMD-kit takes them. That is a safe
// guess only if the data uses them all: water's 0 and 1 are not a periodic table's H and He.
#pragma once

#include "stats/engine/reading/reading.h"

// Fails if the guess is not safe. It reads types only until that is settled, which for data with
// names is at once, and leaves any fault for the reading proper to report.
bool numbered_types_check(const ReadingSpec *spec, Error *error);
