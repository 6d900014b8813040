// DeePMD-kit's training input, in JSON or YAML.
#pragma once

#include "base/tree.h"

// One model and its data. The nodes belong to the input's tree.
typedef struct {
    const char *name; // NULL in a single-task input
    Node *model;      // a copy of its section, with what it names in shared_dict filled in
    Node *data;       // the section that holds training_data and stat_file
} TrainingTask;

typedef struct {
    Node *root;
    TrainingTask *tasks;
    int task_count;
    bool needs_zstd; // set by training_input_list_shards
} TrainingInput;

// The result lives in the arena.
bool training_input_read(const char *path, Arena *arena, TrainingInput *input, Error *error);

// The same for a tree that was read before. `path` is for messages.
bool training_input_adopt(Node *root, const char *path, Arena *arena, TrainingInput *input,
                          Error *error);

// The "systems" of a section such as training_data. The paths belong to the tree or the arena.
bool training_input_systems(const Node *section, Arena *arena, const char ***paths, int *count,
                            Error *error);

// Puts the shards in the place of each manifest, which DeePMD-kit cannot read.
bool training_input_list_shards(TrainingInput *input, Arena *arena, Error *error);
