// DeePMD-kit's own, backend-independent form of a model: one tree in which each module holds its
// settings and its arrays. A .dp file keeps it as JSON in HDF5, and a .yaml file as text.
#pragma once

#include "formats/model/common/model_contents.h"

// These set the file's settings and tensors, in its arena.
bool dp_model_read(ModelFile *file, Error *error);
bool yaml_model_read(ModelFile *file, Error *error);

// Whether an HDF5 file holds a model.
bool dp_model_is_in(const char *path);

// Writes a tensor of the file into a copy of it.
bool dp_model_patch(const Tensor *tensor, const double *values, const Output *copy, Error *error);
