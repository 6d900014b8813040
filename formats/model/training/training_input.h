// DeePMD-kit's training input, in JSON or YAML.
#pragma once

#include "base/trees/tree.h"

// One model and its data. The nodes belong to the input's tree.
typedef struct {
    const char *name; // NULL in a single-task input
    // A copy of its section, with the keys above model_dict and the entries of shared_dict filled
    // in. A descriptor is the same node in all tasks that share it, and in no others.
    Node *model;
    Node *data;       // the section that holds stat_file
    Node *training;   // the section that holds the training systems
    Node *validation; // NULL if there are no such systems
} TrainingTask;

typedef struct {
    Node *root;
    TrainingTask *tasks;
    int task_count;
    bool needs_zstd; // set by training_systems_list_shards
} TrainingInput;

// Refuses keys that DeePMD-kit would. The result lives in the arena.
bool training_input_read(const char *path, Arena *arena, TrainingInput *input, Error *error);

// The same for a tree that was read before, and shares no list or map. `path` is for messages.
bool training_input_adopt(Node *root, const char *path, Arena *arena, TrainingInput *input,
                          Error *error);

// DeePMD-kit's rules for the branches together.
bool training_input_check_branches(const TrainingInput *input, Error *error);

// The task's min_pair_dist; 0 if it has none.
double training_task_min_distance(const TrainingTask *task);
