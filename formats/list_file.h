// Text files with one entry a line, as people write them by hand or with find.
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

// Passes each entry to `take`, which may change it. Empty lines, and those that start with #, are
// passed over. "-" is standard input. A failure names the line.
bool list_file_read(const char *path, bool (*take)(void *context, char *entry, Error *error),
                    void *context, Error *error);

// Writes a line that names a system, and one of its frames unless `frame` is negative.
void list_file_write_entry(FILE *list, const char *name, int64_t frame);

// Cuts "./" from the start and "/" from the end, and returns the new start.
char *list_file_tidy_path(char *path);
