// Nameless files in TMPDIR, or else /var/tmp, for what would not fit in memory.
#pragma once

#include "base/error.h"

#include <stdio.h>

// Open for writing and reading; the file goes when it is closed. NULL on failure.
FILE *temporary_file_open(Error *error);

bool temporary_file_write(FILE *file, const void *data, size_t bytes, Error *error);

// Reads exactly `bytes`, and leaves the stream where it was.
bool temporary_file_read(FILE *file, void *out, size_t bytes, size_t offset, Error *error);

// Describes errno as a failure of such a file, and returns false.
bool temporary_file_failed(Error *error);
