// Saves the checkpoint on SIGTERM, SIGINT and SIGHUP, and then lets the signal take its course. A
// thread of its own does that, since the frames at hand may take longer than a scheduler waits.
#pragma once

#include "stats/engine/state/journal.h"

// Call this after cli_start, and once.
bool signal_watch_start(Journal *journal, Error *error);

// Call this before the journal is closed. It does nothing if there is no watch.
void signal_watch_stop(void);
