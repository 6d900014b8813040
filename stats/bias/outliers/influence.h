// The outliers' influence on the fit, as in Cook's distance: how far the fitted values of the other
// frames move when the outliers are left out.
#pragma once

#include "stats/bias/outliers/classifier.h"

// Fits the other frames alone, and sets the findings' shift and sound_rmse. It leaves the target
// file rewound. Its working memory is in the arena.
bool influence_measure(Classifier *classifier, const FitSpec *fit, const Result *result,
                       Findings *findings, Arena *arena, Error *error);
