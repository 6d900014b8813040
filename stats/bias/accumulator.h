// Adds each frame's target, which is its label or that less the model's prediction, to the fit's
// sums and to the outputs that have a row for each frame. Frames that are read and frames that are
// replayed from a state file take the same way, and so give the same results.
#pragma once

#include "stats/bias/fit/result.h"
#include "stats/bias/frame_use.h"
#include "stats/bias/outliers/target_file.h"
#include "stats/engine/networks/loaded_network.h"

// Starts as zero but for the first five, of which the last three may be NULL.
typedef struct {
    Mode mode;
    FitSums *sums;
    FILE *energies; // receives the rows of energies_csv.h
    TargetFile *targets;
    Journal *journal;

    // Of the span at hand.
    FrameUse use;
    Composition composition;
    RecordWriter record;
} Accumulator;

// The span has one FrameUse. `numbers` goes from its types to those of the sums, and `prediction`
// may be NULL.
bool accumulator_add_span(Accumulator *accumulator, const Span *span, const int32_t *numbers,
                          const SpanPrediction *prediction, Error *error);

StateCodec accumulator_codec(Accumulator *accumulator);

void accumulator_free(Accumulator *accumulator);
