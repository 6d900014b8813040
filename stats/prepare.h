// Works out all that DeePMD-kit would before it trains from scratch.
#pragma once

#include "formats/training_input.h"
#include "stats/input_blocks.h"
#include "stats/job.h"

// The number of values, their sum and the sum of their squares, for each column.
typedef struct {
    const char *array;
    int width;
    double (*sums)[3];
} ParameterSums;

// What one task's data give. All lives in the arena.
typedef struct {
    Model model;
    InputBlock blocks[MAX_SHELLS];
    int block_count;
    const Survey *survey;        // its shells go with the blocks
    ParameterSums parameters[2]; // the second's sums follow the first's
    Result result;
} Prepared;

// `source` gives the reader's options but for the inputs. Returns one for each task, and resolves
// each "auto" in the input's tree, unless this is a part. NULL on failure.
Prepared *prepare_tasks(const TrainingInput *input, const StreamSource *source, Arena *arena,
                        Error *error);

// The task's slots and bias, for people.
void prepared_write_text(const TrainingTask *task, const Prepared *prepared, bool all_types,
                         FILE *out);
