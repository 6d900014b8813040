// Frozen graphs of DeePMD-kit's TensorFlow backend. The graph is not run: its training input gives
// the settings, and its variables the tensors.
#pragma once

#include "formats/model/common/model_contents.h"

// Sets the file's settings, tensors and conventions, in its arena.
bool graph_model_read(ModelFile *file, Error *error);
