// Reports the files in an input's folder that are not read, unless the command names them itself or
// the selection leaves them out.
#pragma once

#include "formats/data/common/reader_options.h"
#include "formats/data/deepmd/walk.h"

// Starts as {.options = ...}, with `origins`. Any number of threads may use it.
typedef struct {
    const ReaderOptions *options;
    int64_t data_files;
} IgnoredFiles;

// Warns of the first few files that look like data.
bool ignored_files_warn(IgnoredFiles *ignored, int input, const char *relative_path,
                        const char *path, Error *error);

// Warns of how many there were, if not all were named.
void ignored_files_finish(const IgnoredFiles *ignored);

// Whether a pack of these inputs lacks the file that the walk has found, which is a loss.
bool ignored_file_is_loss(const ReaderOptions *options, const FolderWalk *walk, bool *is_loss,
                          Error *error);
