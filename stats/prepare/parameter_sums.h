// The statistics of fparam or aparam.
#pragma once

#include "base/frames.h"
#include "base/trees/tree.h"

// The number of values, their sum and the sum of their squares, for each column.
typedef struct {
    const char *array;
    int width;
    double (*sums)[3];
} ParameterSums;

// Adds `rows` rows for each frame of the span. `fallback` is a list that stands for a row where the
// array is missing, or NULL.
bool parameter_sums_add(ParameterSums *to, const Span *span, int rows, const Node *fallback,
                        Error *error);
