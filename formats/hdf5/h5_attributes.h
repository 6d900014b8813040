// The attributes in a file that another program wrote.
#pragma once

#include "formats/hdf5/h5_file.h"

// Calls `found` for each attribute of the group and of all in it. The object's path is relative to
// the group, which is itself ".".
bool h5_visit_attributes(H5File *file, const char *group,
                         void (*found)(void *context, const char *object, const char *name),
                         void *context, Error *error);
