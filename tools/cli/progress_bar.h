// Progress on standard error: a bar on a terminal, an occasional line in a log.
#pragma once

#include "base/progress.h"

#include <stddef.h>

// Starts the clock. A quiet bar never asks for a report.
Progress progress_bar_start(const char *program, bool quiet);

// Erases the bar, so that a message can take its line.
void progress_bar_clear(void);

// The line without the program's name: a bar `width` characters wide, if that is not 0, then the
// share done, the frames, their rate and the time left.
void progress_bar_format(char *text, size_t size, int width, int64_t frames, double fraction,
                         double seconds);
