// Frozen graphs of DeePMD-kit's TensorFlow backend. The graph is not run: its training input gives
// the settings, and its variables the tensors.
#pragma once

#include "formats/model/model_file.h"

// Sets the file's settings and tensors, in its arena.
bool graph_model_read(ModelFile *file, Error *error);
