// What prepare works out for one task of a training input.
#pragma once

#include "formats/model/training/training_systems.h"
#include "models/model.h"
#include "stats/bias/fit/result.h"
#include "stats/neighbors/neighbor_stat.h"
#include "stats/prepare/input_blocks.h"
#include "stats/prepare/parameter_sums.h"

// All lives in the arena.
typedef struct {
    Model model;
    TrainingSystems training, validation;
    InputBlock blocks[MAX_CUTOFFS];
    int block_count;
    const NeighborStat *neighbors; // its cutoffs go with the blocks
    ParameterSums parameters[2];   // fparam and aparam, whose sums are one array
    Result result;
} Prepared;

// The task's slots and bias, for people.
void prepared_write_text(const TrainingTask *task, const Prepared *prepared, bool all_types,
                         FILE *out);
