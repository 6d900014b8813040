// What sources hold beyond all that a reader looks at: files outside the systems' folders, and the
// attributes of HDF5.
#pragma once

#include "formats/data/reader.h"

// Tells `sources->skipped` of each.
bool unread_content_report(const ReaderOptions *sources, Error *error);
