// Folds each frame's label, less the model's prediction, into a tally.
#pragma once

#include "stats/predictor.h"
#include "stats/result.h"
#include "stats/spill.h"
#include "stats/stream.h"

typedef struct {
    StreamSource source; // its arrays and batch sizes are filled in
    Mode mode;
    bool atomic_labels, forces; // whether to read them
    // These may be NULL; the predictor only in MODE_SET or a merge.
    Predictor *predictor;
    FILE *energies; // receives a CSV row for each frame
    Spill *spill;
} FoldSpec;

// The tally does not depend on the threads or the memory. Without one, frames are only predicted.
bool fold_frames(const FoldSpec *spec, Tally *tally, Error *error);
