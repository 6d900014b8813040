// Folds each frame's label, less the model's prediction, into a tally.
#pragma once

#include "stats/bias/fit/result.h"
#include "stats/bias/outliers/target_file.h"
#include "stats/engine/networks/predictor.h"
#include "stats/engine/reading/reading.h"

typedef struct {
    EngineInput source; // its arrays and batch sizes are filled in
    Mode mode;
    bool atomic_labels, forces; // whether to read them
    // These may be NULL; the predictor only in MODE_SET or a merge.
    Predictor *predictor;
    FILE *energies; // receives a CSV row for each frame
    TargetFile *target_file;
} AccumulateSpec;

// The tally does not depend on the threads or the memory. Without one, frames are only predicted.
bool accumulate_frames(const AccumulateSpec *spec, FitSums *tally, Error *error);
