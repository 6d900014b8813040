// Output files that appear whole or not at all. Data goes to a temporary file beside the target,
// which is synced and renamed at the end. What a killed run left there, the next one removes.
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
    bool overwrite, is_folder;
    int aside_count; // files that were set aside
    off_t syncing_bytes;
} Output;

// "-" is standard output; it, devices and pipes are written directly. `name` may be NULL, and must
// outlive the output. Fails if the file exists, unless `overwrite` is set.
bool output_open(Output *output, const char *name, bool overwrite, Error *error);

// Makes `temporary` an empty folder to fill. It takes the place of nothing but an empty folder.
bool output_open_folder(Output *output, const char *name, Error *error);

// Syncs the temporary file and keeps it under the next number; `temporary` is then empty again. The
// caller moves such files to their places, or output_close removes them.
bool output_set_aside(Output *output, Error *error);

enum { ASIDE_PATH_SIZE = PATH_MAX + 16 };

// Writes the path of a file that was set aside, and returns `path`.
const char *output_aside_path(const Output *output, int number, char path[ASIDE_PATH_SIZE]);

// Removes the files that were set aside. Safe in a signal handler.
void output_drop_set_aside(Output *output);

// Whether the output would become that file, or the two one file, however they are spelled.
bool output_goes_to(const Output *output, const char *path);
bool output_same_target(const Output *a, const Output *b);

// Syncs the folder that holds the file, so that a rename in it survives a crash.
void output_sync_folder_of(const char *file);

// Now and then, starts writing what the file holds to the disk, so that the sync has less to do.
void output_start_sync(Output *output);

// Reports any write error so far. Do this for all outputs before committing the first.
bool output_sync(Output *output, Error *error);

// Syncs and gives the file its name.
bool output_commit(Output *output, Error *error);

// Removes the temporary file, unless it was committed. Always call it.
void output_close(Output *output);
