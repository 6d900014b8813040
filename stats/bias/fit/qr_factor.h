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
} QrFactor;

static inline int qr_factor_one(const QrFactor *factor) {
    return factor->capacity;
}

static inline int qr_factor_target(const QrFactor *factor) {
    return factor->capacity + 1;
}

static inline double *qr_factor_row(const QrFactor *factor, int row) {
    return factor->matrix + (size_t)row * (factor->capacity + 2);
}

// The memory of a matrix with so many columns of counts, and of the workspace that goes with it.
static inline size_t qr_factor_bytes(int columns) {
    enum { WORKSPACE_COLUMNS = 64 };
    return (size_t)(columns + 2) * (columns + WORKSPACE_COLUMNS) * sizeof(double);
}

// Zero is a factor that must be widened before use. Its memory belongs to the arena.
bool qr_factor_widen(QrFactor *factor, int columns, Arena *arena, Error *error);

// Adds factor->row by Givens rotations, and clears it.
void qr_factor_add_row(QrFactor *factor);

// The sum over all rows of (target - counts . x - offset)^2, where the offset is what the column of
// ones is multiplied by. Unless it is NULL, `*sum` receives the sum of those terms unsquared.
double qr_factor_squares(const QrFactor *factor, const double *x, double offset, double *sum);

// The sum over all rows of (counts . x)^2.
double qr_factor_fitted_squares(const QrFactor *factor, const double *x);
