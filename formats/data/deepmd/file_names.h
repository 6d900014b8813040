// What the name of a file tells. These also take a path.
#pragma once

#include "base/files/files.h"

#include <stdbool.h>

// Whether it is named as files of frames are, compressed or not.
bool file_looks_like_data(const char *path);

// Whether it is a lock or a file manager's cache, which nobody would miss.
bool file_is_dispensable(const char *path);

// Whether an entry of a folder is a set.* folder, or a broken link in the place of one.
bool entry_is_set(char kind, const char *name);

static inline bool listing_is_set(const Listing *listing, int index) {
    return entry_is_set(listing_kind(listing, index), listing_name(listing, index));
}
