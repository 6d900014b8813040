// Opens a DeePMD-kit model, whatever its format, as one branch's settings and tensors.
#pragma once

#include "base/tree.h"

typedef enum { FORMAT_NONE, FORMAT_TORCH } ModelFormat;

typedef struct {
    const char *path;
    ModelFormat format;
    const char *branch; // NULL unless the model is multi-task
    Node *settings;     // as in the "model" section of a training input
    Node *tensors;      // by their names in PyTorch, from after "atomic_model."
    Arena arena;
    struct TorchArchive *archive;
} ModelFile;

// Whether this is a model rather than data: by its content, or else by the end of its name, so
// that a damaged model gets the right message.
bool model_file_is_meant(const char *path);

// `branch` may be NULL. Call model_file_close even if this fails.
bool model_file_open(ModelFile *file, const char *path, const char *branch, Budget *budget,
                     Error *error);
void model_file_close(ModelFile *file);
