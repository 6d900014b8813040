// Works out all that DeePMD-kit would before it trains from scratch.
#pragma once

#include "stats/prepare/prepared.h"

// Reads and checks each task's settings, and unless this is a merge, where its data lies. Returns
// one for each task; NULL on failure.
Prepared *prepare_start(const TrainingInput *input, const EngineSpec *engine_spec, Arena *arena,
                        Error *error);

typedef struct {
    bool outliers;
    FILE *outlier_list; // may be NULL
} PrepareSpec;

// Reads the data, and resolves each "auto" in the input's tree, unless this is a part or a plan.
// The inputs of `engine_spec` are not used.
bool prepare_run(const TrainingInput *input, const PrepareSpec *spec, const EngineSpec *engine_spec,
                 Prepared *all, Arena *arena, Error *error);

// Puts the branch's name, if there is one, before the message, and returns false.
bool prepare_prefix_error(const TrainingTask *task, Error *error);
