// Measures how far the frames that stand apart have bent the fit.
#pragma once

#include "stats/bias/outliers/judge.h"

// Fits the other frames alone, and sets the findings' shift and sound_rmse. It leaves the spill
// rewound. Its working memory is in the arena.
bool bend_measure(Judge *judge, const FitSpec *fit, const Result *result, Findings *findings,
                  Arena *arena, Error *error);
