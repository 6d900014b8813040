// The frames of one span in a state file: where they are, and for each run of frames of one
// composition, their labels and predictions. A record that is not as expected is noted in its
// cursor.
#pragma once

#include "stats/bias/fit/fit_sums.h"
#include "stats/bias/frame_use.h"

// The span has one run if its frames have the same types, and else one for each frame.
void span_record_put_start(RecordWriter *out, const Span *span, FrameUse use);
void span_record_put_run(RecordWriter *out, const Composition *composition, int frames);

static inline void span_record_put_frame(RecordWriter *out, double label, double prediction) {
    put_real(out, label);
    put_real(out, prediction);
}

// Sets the span's system, name, first frame and periodicity. The name belongs to the record.
FrameUse span_record_take_start(Cursor *record, Span *span);

// Returns the run's values: for each frame the label, and then the prediction.
Cursor span_record_take_run(Cursor *record, const SavedTypes *types, Composition *composition);
