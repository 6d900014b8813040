// Text files with one entry a line, as people write them by hand or with find. A name that such a
// line cannot hold stands in double quotes, with the escapes \", \\, \t, \n, \r and \xNN.
#pragma once

#include "base/arena.h"

#include <stdint.h>
#include <stdio.h>

typedef struct {
    char *name;    // the taker may change it
    int64_t frame; // what follows a tab; -1 if nothing does
} ListEntry;

// Passes each entry to `take`. Empty lines, and those that start with #, are passed over. "-" is
// standard input. A failure names the line.
bool list_file_read(const char *path, bool with_frames,
                    bool (*take)(void *context, ListEntry entry, Error *error), void *context,
                    Error *error);

// Writes a line that names a system, and one of its frames unless `frame` is negative.
void list_file_write_entry(FILE *list, const char *name, int64_t frame);

// Removes each "./" and each slash that is doubled or last, and returns the path.
char *list_file_tidy_path(char *path);
