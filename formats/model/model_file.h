// Opens a DeePMD-kit model, whatever its format, as one branch's settings and tensors.
#pragma once

#include "formats/model/common/model_contents.h"

// By its content alone. FORMAT_NONE for anything else, and for what cannot be read.
ModelFormat model_file_format(const char *path);

// Whether this is a model rather than data: by its content, or else by the end of its name, so
// that a damaged model gets the right message.
bool model_file_probe(const char *path);

// `branch` may be NULL. Call model_file_close even if this fails.
bool model_file_open(ModelFile *file, const char *path, const char *branch, Budget *budget,
                     Error *error);
void model_file_close(ModelFile *file);

// Fails, saying why, unless a new bias can be written to this model.
bool model_file_check_writable(const ModelFile *file, Error *error);

// Writes a copy of the file that differs only in the energy's bias and std.
bool model_file_write(const ModelFile *file, const NewBias *bias, Output *output, Error *error);

// XXH3-64 of the file's bytes.
bool model_file_hash(const ModelFile *file, uint64_t *hash, Error *error);
