// Finds the frames and systems that stand apart, and bins all frames for a report.
#pragma once

#include "stats/bias/fit/fit.h"
#include "stats/bias/outliers/target_file.h"

// Sets result->findings, in the arena. Unless it is NULL, `list` receives all that stands apart, in
// the form that --exclude-from reads.
bool outliers_find(const FitSpec *fit, TargetFile *file, Result *result, FILE *list,
                   bool with_plots, Arena *arena, Error *error);

// Whether outliers have moved the fit so far that its bias must not be written. A result without
// findings passes.
bool outliers_spoil_fit(const Result *result);

// Fails, naming the faults, if they spoil the fit.
bool outliers_check_fit(const Result *result, Error *error);

// Writes one line, and returns true, if some data are far from the fit.
bool outliers_warning(const Result *result, char *text, size_t size);

// The most memory that outliers_find takes, for data that holds so many types.
size_t outliers_bytes(int types);
