// Bins all frames, for the plots of a report.
#pragma once

#include "stats/bias/outliers/classifier.h"

// Sets the plots and the parity of the findings, and leaves the target file rewound.
bool frame_bins_fill(Classifier *classifier, const FitSpec *fit, const Result *result,
                     Findings *findings, Error *error);
