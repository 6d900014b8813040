// Output files that appear whole or not at all. Data goes to a temporary file beside the target,
// which is synced and renamed at the end.
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

// Zero is an output that was not asked for; the functions below do nothing to it.
typedef struct {
    FILE *stream;
    const char *name;         // as the user gave it
    char target[PATH_MAX];    // with links resolved
    char temporary[PATH_MAX]; // empty where the stream is written directly
    bool overwrite;
    off_t syncing_bytes;
} Output;

// "-" is standard output; it, devices and pipes are written directly. `name` may be NULL, and must
// outlive the output. Fails if the file exists, unless `overwrite` is set.
bool output_open(Output *output, const char *name, bool overwrite, Error *error);

// Now and then, starts writing what the file holds to the disk, so that the sync has less to do.
void output_start_sync(Output *output);

// Reports any write error so far. Do this for all outputs before committing the first.
bool output_sync(Output *output, Error *error);

// Syncs and gives the file its name.
bool output_commit(Output *output, Error *error);

// Removes the temporary file, unless it was committed. Always call it.
void output_close(Output *output);
