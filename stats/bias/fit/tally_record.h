// A tally in a state file. Its factors are not stored: they come back when the frames are replayed,
// and are then the very ones of a single run.
#pragma once

#include "stats/bias/fit/tally.h"
#include "stats/engine/replay.h"

// Writes the sums over single atoms as one list, and adds the items of such a list.
void tally_save(const Tally *tally, RecordWriter *out);
void tally_restore(Tally *tally, Cursor *sums, const SavedTypes *types);

void put_composition(RecordWriter *out, const Composition *composition);
void take_composition(Cursor *from, const SavedTypes *types, Composition *composition);
