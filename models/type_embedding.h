// A learnt vector for each atom type.
#pragma once

#include "models/descriptor.h"
#include "models/values.h"

// Reads use_tebd_bias, use_econf_tebd and the module "type_embedding". The result has a row for
// each type, and for a TensorFlow model a row of zeros for empty slots. It outlives the loading.
Values type_embedding_load(const Scope *scope, int width);

// The same for another module, which embeds the numbers 0 to count - 1. In the scratch.
Values number_embedding_load(const Scope *scope, const char *module, int count, int width);

// Reads concat_output_tebd, and adds each atom's vector to the descriptor if it says so.
Descriptor *with_type_vectors(const Scope *scope, Descriptor *descriptor, Values vectors,
                              bool by_default);
