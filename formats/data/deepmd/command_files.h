// The files that the command itself reads or writes. Where they lie in an input's folder, they are
// not reported as ignored. There is one list for the process; any thread may ask it.
#pragma once

#include "formats/data/common/reader_options.h"

#include <sys/stat.h>

// Of several roles, a file has the last.
typedef enum {
    FILE_OTHER,
    FILE_SUBSET_INPUT, // an input of which one HDF5 group is read
    FILE_INPUT,
    FILE_OUTPUT // or the pack that is being verified
} FileRole;

// Adds the file, if there is one, and the shards that it lists.
bool command_files_add_output(const char *path, Budget *budget, Error *error);

// The inputs are looked at only when this is first asked.
bool command_files_role(const ReaderOptions *options, const char *path, FileRole *role,
                        Error *error);

// Whether it is an output. This does not look at the inputs.
bool command_files_has_output(const struct stat *status);
