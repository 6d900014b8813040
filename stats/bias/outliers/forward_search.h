// Atkinson and Riani's forward search: grows a subset of the summaries that is free of faults into
// the set of all that agree with it.
#pragma once

#include "stats/bias/outliers/subset_fit.h"

// Changes what the fit keeps, and leaves it fitted. Its working memory is in the arena.
bool forward_search(SubsetFit *fit, Arena *arena, Error *error);

// A summary's value must move by this share of a step for it to depend on that step.
#define LEAST_DEPENDENCE 1e-4
