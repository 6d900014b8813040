// The files that a run reads or writes itself. Where they lie in an input's folder, they are not
// among what it passes over. Like the run, the list is the process's; any thread may ask it.
#pragma once

#include "formats/data/reader.h"

#include <sys/stat.h>

typedef enum {
    OWN_NONE,
    OWN_IN_PART, // an input of which one HDF5 group is read
    OWN_INPUT,
    OWN_OUTPUT // or the pack that is being verified
} OwnFile;

// Adds the file, if there is one, and the shards that it lists.
bool own_files_add_output(const char *path, Budget *budget, Error *error);

// The inputs are looked at only when this is first asked.
bool own_files_find(const ReaderOptions *options, const char *path, OwnFile *own, Error *error);

// Spares that look.
bool own_files_has_output(const struct stat *status);
