// A learnt vector for each atom type.
#pragma once

#include "models/load/host_matrix.h"

// Reads use_tebd_bias, use_econf_tebd and the module "type_embedding". The result has a row for
// each type, and one of zeros if empty slots have a type of their own. It outlives the loading.
HostMatrix type_embedding_load(const Scope *scope, int width);

// The same for another module, which embeds the numbers 0 to count - 1. In the scratch.
HostMatrix number_embedding_load(const Scope *scope, const char *module, int count, int width);
