// What prepare refuses in a model and its data: what DeePMD-kit cannot train from, and what changes
// the statistics in a way that is not implemented.
#pragma once

#include "stats/prepare/prepared.h"

// Once the model and its blocks are read.
bool prepare_check_model(const Prepared *prepared, Error *error);

// Checks where the training systems lie, and finds and checks the validation systems.
bool prepare_check_data(const TrainingTask *task, const EngineSpec *engine_spec, Prepared *prepared,
                        Arena *arena, Error *error);

typedef struct {
    const Names *types;
    int most_atoms;
    bool is_lmdb;
    const char *needed_array; // may be NULL; the reader must be asked for it
} SystemRules;

SystemRules prepare_training_rules(const TrainingTask *task, const Model *model);

bool prepare_check_system(const SystemRules *rules, const Span *span, Error *error);

// Makes the reader take these systems, and number types without names as DeePMD-kit does.
void prepare_aim_reader(ReaderOptions *data, const TrainingSystems *systems, const Model *model);
