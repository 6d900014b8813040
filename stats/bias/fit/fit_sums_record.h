// The fit's sums in a state file. The factors are not stored: they come back when the frames are
// replayed, and are then the very ones of a single run.
#pragma once

#include "stats/bias/fit/fit_sums.h"
#include "stats/engine/state/replay.h"

// Writes the sums over single atoms as one list, and adds the items of such a list.
void fit_sums_save(const FitSums *sums, RecordWriter *out);
void fit_sums_restore(FitSums *sums, Cursor *list, const SavedTypes *types);

void put_composition(RecordWriter *out, const Composition *composition);
void take_composition(Cursor *from, const SavedTypes *types, Composition *composition);
