// Descriptors that are the columns of others, side by side. These return NULL on failure, and
// take NULL for a part once the loading has failed.
#pragma once

#include "models/descriptors/descriptor.h"
#include "models/load/host_matrix.h"

enum { MAX_DESCRIPTOR_PARTS = 16 };

Descriptor *descriptors_concat(const Scope *scope, Descriptor *const *parts, int count);

// Reads concat_output_tebd, and unless that is false, appends each atom's type vector.
Descriptor *descriptor_with_type_vectors(const Scope *scope, Descriptor *descriptor,
                                         HostMatrix vectors);
