// Bins all frames, for the plots of a report.
#pragma once

#include "stats/bias/outliers/judge.h"

// Sets the plots and the parity of the findings, and leaves the spill rewound.
bool frame_bins_fill(Judge *judge, const FitSpec *fit, const Result *result, Findings *findings,
                     Error *error);
