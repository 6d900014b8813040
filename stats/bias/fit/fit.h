// Solves for the bias: the least-squares answer of least norm, as NumPy's lstsq gives it.
#pragma once

#include "models/model.h"
#include "stats/bias/fit/fit_sums.h"
#include "stats/bias/fit/result.h"

typedef struct {
    Mode mode;
    const Model *model;    // may be NULL
    const Names *types;    // as the sums number them
    const int *type_order; // of the result
    const double *presets; // for each type; NaN where there is none
    double rcond;          // NaN for NumPy's default
} FitSpec;

// The result lives in the arena.
bool fit_solve(const FitSpec *spec, const FitSums *sums, Arena *arena, Result *result,
               Error *error);

// Of the decomposition's three matrices. They are in the arena, and while fit_solve runs, LAPACKE
// has transposed copies in memory of its own.
static inline size_t fit_decomposition_bytes(int types) {
    return 3 * qr_factor_bytes(types);
}

// What the fit takes from a target, for each atom of a type that is not excluded.
static inline double fit_shift(const FitSpec *spec, const TypeResult *type) {
    return type->bias - (spec->mode == MODE_CHANGE ? type->old_bias : 0);
}
