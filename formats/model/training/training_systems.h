// The `systems` of a training input, and whether DeePMD-kit finds in them what our reader does.
#pragma once

#include "formats/data/selection/inputs.h"
#include "formats/model/training/training_input.h"

typedef struct {
    InputList inputs;
    const char *unnamed; // a system without type_map.raw; may be NULL
} TrainingSystems;

// Those of a task's `training` or `validation`. The result lives in the arena.
bool training_systems_read(const Node *section, Arena *arena, TrainingSystems *systems,
                           Error *error);

// Looks at the files, but not into them, and refuses what DeePMD-kit would fail at or pass over.
// Sets `unnamed`, and drops the folders that earlier ones include.
bool training_systems_check(const TrainingTask *task, const Node *section, TrainingSystems *systems,
                            Error *error);

// By DeePMD-kit's test, which it makes only where `systems` is one text.
bool training_systems_are_lmdb(const Node *section);

// The N of a batch_size of "filter:N", beyond which DeePMD-kit leaves a system out; else INT_MAX.
int training_systems_most_atoms(const Node *section);

// Puts the shards in the place of each manifest, which DeePMD-kit cannot read.
bool training_systems_list_shards(TrainingInput *input, Arena *arena, Error *error);
