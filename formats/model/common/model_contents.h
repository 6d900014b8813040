// An open model file, as the reader of each format fills it in.
#pragma once

#include "base/files/output.h"
#include "base/trees/tree.h"
#include "formats/hdf5/h5_file.h"

typedef enum { FORMAT_NONE, FORMAT_TORCH, FORMAT_DP, FORMAT_YAML, FORMAT_GRAPH } ModelFormat;

// The trees live in the arena.
typedef struct {
    const char *path;
    ModelFormat format;
    bool is_pt_expt;    // a checkpoint that only `dp --pt-expt` opens
    const char *branch; // NULL unless the model is multi-task
    Node *settings;     // as in the "model" section of a training input
    Node *tensors;      // by their names in PyTorch; see tensor_names.h
    // How the backend or release that wrote the file computes otherwise than today's PyTorch
    // backend. models/load/conventions.h lists the keys. They are apart from `settings`, so that
    // they never reach a model that we write.
    Node *conventions;
    Arena arena;
    struct TorchArchive *archive;
    H5File h5;
} ModelFile;

// Sets a convention to true.
bool model_file_add_convention(ModelFile *file, const char *key, Error *error);

// Has the setting at `path`, such as "descriptor.exclude_types", refused when a network reads it.
bool model_file_refuse_setting(ModelFile *file, const char *path, const char *why, Error *error);

// The energy's bias and std, for each type.
typedef struct {
    int types;
    double bias[MAX_TYPES], std[MAX_TYPES];
} NewBias;

// All values of out_bias or out_std, with the energy's replaced. In the arena; NULL on failure.
double *model_file_changed_values(const Tensor *tensor, const double *by_type, int types,
                                  Arena *arena, Error *error);
