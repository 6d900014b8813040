// Describes a system from its folder or HDF5 group, and checks its parts against each other.
#pragma once

#include "formats/data/common/finder.h"
#include "formats/data/deepmd/system_storage.h"

// How many systems a finder that walks folders or groups finds at one go.
enum { SYSTEMS_PER_FIND = 16 };

// For such a finder's `find`: adds a system of which only the caller's fields are set, unless it is
// not selected. Copies all that it is given.
bool finder_add_folder(const SystemFinder *finder, FoundSystems *found, const System *system,
                       Error *error);

// For its `scan`: fills in those systems, and reads their small arrays at once.
bool finder_scan_folders(const SystemFinder *finder, SystemStorage *storage, FoundSystems *found,
                         Error *error);
