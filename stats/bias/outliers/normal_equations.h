// Normal equations with sparse rows, of any rank. They are far quicker than a QrFactor, and precise
// enough for corrections to a fit, where the targets are residuals.
#pragma once

#include "base/arena.h"

#include <stdint.h>

typedef struct {
    double share;
    int64_t column;
} Term;

// A row of the design matrix: each type's share of a composition's atoms, by ascending column.
typedef struct {
    Term *terms;
    int count;
} DesignRow;

static inline double design_row_dot(DesignRow shares, const double *vector) {
    double sum = 0;
    for (int i = 0; i < shares.count; i++)
        sum += shares.terms[i].share * vector[shares.terms[i].column];
    return sum;
}

typedef struct {
    int size, rank;
    double *matrix; // the upper triangle; later its Cholesky factor, and then its inverse
    double *vector; // the right side, and then the solution
    double *lower;  // the inverse of the factor's transpose
    double *scale;  // the diagonal, before factoring
    int *dependent; // size - rank columns, whose rows of `lower` span the null space
} NormalEquations;

// Its memory belongs to the arena.
bool normal_equations_open(NormalEquations *equations, int size, Arena *arena, Error *error);
void normal_equations_clear(NormalEquations *equations);
void normal_equations_add(NormalEquations *equations, DesignRow shares, double target,
                          double weight);

// Columns that depend on earlier ones get zero.
void normal_equations_solve(NormalEquations *equations);

// After solving, prepares for the functions below.
void normal_equations_invert(NormalEquations *equations);

// Whether the value for these shares depends on one of the size - rank undetermined directions.
bool normal_equations_is_open_along(const NormalEquations *equations, DesignRow shares,
                                    int direction);

// The variance of the fit's value for these shares, in units of one row's. It is infinite if the
// rows do not determine that value.
double normal_equations_leverage(const NormalEquations *equations, DesignRow shares);

// How the solution moves when the target of a row with these shares grows by 1.
void normal_equations_influence(const NormalEquations *equations, DesignRow shares, double *out);
