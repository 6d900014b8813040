// Works out all that DeePMD-kit would before it trains from scratch.
#pragma once

#include "formats/model/training/training_systems.h"
#include "stats/bias/bias.h"
#include "stats/prepare/input_blocks.h"

// The number of values, their sum and the sum of their squares, for each column.
typedef struct {
    const char *array;
    int width;
    double (*sums)[3];
} ParameterSums;

// What one task's data give. All lives in the arena.
typedef struct {
    Model model;
    TrainingSystems training, validation;
    InputBlock blocks[MAX_CUTOFFS];
    int block_count;
    const NeighborStat *neighbor_stat; // its shells go with the blocks
    ParameterSums parameters[2];       // the second's sums follow the first's
    Result result;
} Prepared;

// Reads and checks each task's settings, and unless this is a merge, where its data lies. Returns
// one for each task; NULL on failure.
Prepared *prepare_start(const TrainingInput *input, const EngineInput *source, Arena *arena,
                        Error *error);

typedef struct {
    EngineInput source; // gives the reader's options but for the inputs
    bool outliers;
    FILE *outlier_list; // may be NULL
} PrepareSpec;

// Reads the data, and resolves each "auto" in the input's tree, unless this is a part.
bool prepare_run(const TrainingInput *input, const PrepareSpec *spec, Prepared *all, Arena *arena,
                 Error *error);

// Puts the branch's name, if there is one, before the message, and returns false.
bool prepare_blame(const TrainingTask *task, Error *error);

// The task's slots and bias, for people.
void prepared_write_text(const TrainingTask *task, const Prepared *prepared, bool all_types,
                         FILE *out);
