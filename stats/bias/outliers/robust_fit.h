// The fit to the summaries that agree with each other, with a breakdown point of half the systems.
#pragma once

#include "stats/bias/outliers/subset_fit.h"

// The fit lives in the arena, and depends only on the summaries.
bool robust_fit(SubsetFit *fit, const Summaries *summaries, Arena *arena, Error *error);
