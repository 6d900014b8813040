// Frames from folders of DeePMD systems.
#pragma once

#include "formats/data/common/source.h"

// Reads the inputs from `first` to `end` - 1. NULL on failure; the source's `close` frees it.
DataSource *tree_source_open(const ReaderOptions *options, int first, int end, Error *error);
