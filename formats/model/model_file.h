// Opens a DeePMD-kit model, whatever its format, as one branch's settings and tensors.
#pragma once

#include "base/files/output.h"
#include "base/trees/tree.h"
#include "formats/hdf5/h5_file.h"

typedef enum { FORMAT_NONE, FORMAT_TORCH, FORMAT_DP, FORMAT_YAML, FORMAT_GRAPH } ModelFormat;

typedef struct {
    const char *path;
    ModelFormat format;
    const char *branch; // NULL unless the model is multi-task
    Node *settings;     // as in the "model" section of a training input
    Node *tensors;      // by their names in PyTorch; see tensor_names.h
    Arena arena;
    struct TorchArchive *archive;
    H5File h5;
} ModelFile;

// By its content alone.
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

typedef struct {
    int types;
    double bias[MAX_TYPES], std[MAX_TYPES];
} NewBias;

// Writes a copy of the file that differs only in the energy's bias and std.
bool model_file_write(const ModelFile *file, const NewBias *bias, Output *output, Error *error);

// All values of out_bias or out_std, with the energy's replaced. In the arena; NULL on failure.
double *model_file_changed_values(const Tensor *tensor, const double *by_type, int types,
                                  Arena *arena, Error *error);

// XXH3-64 of the file's bytes.
bool model_file_hash(const ModelFile *file, uint64_t *hash, Error *error);
