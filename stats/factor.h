// The triangular factor of a least-squares problem, built one row at a time in float64. Normal
// equations would lose the residual, since total energies are so much larger.
#pragma once

#include "base/arena.h"

// The rows are [counts, 1, target]. Columns of counts can be added at any time.
typedef struct {
    int capacity; // of the counts' columns; the other two follow those
    int columns;
    double *matrix; // capacity + 2 rows and columns
    double *row;    // for the caller to fill; zero between rows
} Factor;

static inline int factor_one(const Factor *factor) {
    return factor->capacity;
}

static inline int factor_target(const Factor *factor) {
    return factor->capacity + 1;
}

static inline double *factor_row(const Factor *factor, int row) {
    return factor->matrix + (size_t)row * (factor->capacity + 2);
}

// Zero is a factor that must be widened before use. Its memory belongs to the arena.
bool factor_widen(Factor *factor, int columns, Arena *arena, Error *error);

// Folds in factor->row, and clears it.
void factor_add_row(Factor *factor);

// The sum over all rows of (target - counts . x - offset)^2, where the offset is what the column of
// ones is multiplied by. Unless it is NULL, `*sum` receives the sum of those terms unsquared.
double factor_squares(const Factor *factor, const double *x, double offset, double *sum);

// The sum over all rows of (counts . x)^2.
double factor_fitted_squares(const Factor *factor, const double *x);
