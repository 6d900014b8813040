// Streams the data through the model, if there is one, into a tally.
#pragma once

#include "base/progress.h"
#include "formats/reader.h"
#include "stats/numbering.h"
#include "stats/predictor.h"
#include "stats/result.h"
#include "stats/tally.h"

#include <stdio.h>

typedef struct {
    ReaderOptions data; // its arrays and batch sizes are filled in
    Mode mode;
    Predictor *predictor; // may be NULL in MODE_SET
    Numbering *numbering;
    FILE *energies; // receives a CSV row for each frame; may be NULL
    Progress progress;
} StreamSpec;

// The tally does not depend on the threads or the memory.
bool stream_frames(const StreamSpec *spec, Tally *tally, Error *error);
