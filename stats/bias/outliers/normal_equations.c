#include "stats/bias/outliers/normal_equations.h"

#include <math.h>
#include <string.h>

#define LEAST_PIVOT 1e-10 // as a share of the diagonal; below it is rounding
#define LEAST_SHARE 1e-7  // that counts as lying outside the rows' span

bool normal_equations_open(NormalEquations *equations, int size, Arena *arena, Error *error) {
    const size_t square = (size_t)size * size;
    *equations = (NormalEquations){.size = size,
                                   .matrix = ARENA_ZEROED(arena, double, square, error),
                                   .vector = ARENA_ZEROED(arena, double, size, error),
                                   .lower = ARENA_ARRAY(arena, double, square, error),
                                   .scale = ARENA_ARRAY(arena, double, size, error),
                                   .dependent = ARENA_ARRAY(arena, int, size, error)};
    return equations->matrix && equations->vector && equations->lower && equations->scale &&
           equations->dependent;
}

void normal_equations_clear(NormalEquations *equations) {
    memset(equations->matrix, 0, sizeof(double) * equations->size * equations->size);
    memset(equations->vector, 0, sizeof(double) * equations->size);
}

static double *row_of(const NormalEquations *equations, double *matrix, int64_t row) {
    return matrix + row * equations->size;
}

void normal_equations_add(NormalEquations *equations, DesignRow shares, double target,
                          double weight) {
    for (int i = 0; i < shares.count; i++) {
        const double scaled = weight * shares.terms[i].share;
        double *row = row_of(equations, equations->matrix, shares.terms[i].column);
        for (int j = i; j < shares.count; j++)
            row[shares.terms[j].column] += scaled * shares.terms[j].share;
        equations->vector[shares.terms[i].column] += scaled * target;
    }
}

static void add_multiple(double *restrict to, const double *restrict from, double factor, int first,
                         int end) {
    if (factor != 0)
        for (int i = first; i < end; i++)
            to[i] += factor * from[i];
}

// The row of a dependent column is zero.
static void factorise(NormalEquations *equations) {
    const int size = equations->size;
    for (int i = 0; i < size; i++)
        equations->scale[i] = row_of(equations, equations->matrix, i)[i];
    equations->rank = 0;
    for (int i = 0; i < size; i++) {
        double *row = row_of(equations, equations->matrix, i), factor = 0;
        if (row[i] > LEAST_PIVOT * equations->scale[i]) {
            factor = 1 / sqrt(row[i]);
            equations->rank++;
        } else {
            equations->dependent[i - equations->rank] = i;
        }
        for (int j = i; j < size; j++)
            row[j] *= factor;
        for (int j = i + 1; j < size; j++)
            add_multiple(row_of(equations, equations->matrix, j), row, -row[j], j, size);
    }
}

void normal_equations_solve(NormalEquations *equations) {
    double *vector = equations->vector;
    factorise(equations);
    for (int i = 0; i < equations->size; i++) {
        const double *row = row_of(equations, equations->matrix, i);
        vector[i] = row[i] != 0 ? vector[i] / row[i] : 0;
        add_multiple(vector, row, -vector[i], i + 1, equations->size);
    }
    for (int i = equations->size - 1; i >= 0; i--) {
        const double *row = row_of(equations, equations->matrix, i);
        double rest = vector[i];
        for (int j = i + 1; j < equations->size; j++)
            rest -= row[j] * vector[j];
        vector[i] = row[i] != 0 ? rest / row[i] : 0;
    }
}

void normal_equations_invert(NormalEquations *equations) {
    const int size = equations->size;
    memset(equations->lower, 0, sizeof(double) * size * size);
    for (int i = 0; i < size; i++) {
        const double *upper = row_of(equations, equations->matrix, i);
        double *row = row_of(equations, equations->lower, i);
        row[i] = 1;
        for (int j = 0; upper[i] != 0 && j <= i; j++)
            row[j] /= upper[i];
        for (int j = i + 1; j < size; j++)
            add_multiple(row_of(equations, equations->lower, j), row, -upper[j], 0, i + 1);
    }
    memset(equations->matrix, 0, sizeof(double) * size * size);
    for (int i = 0, passed = 0; i < size; i++) {
        const double *row = row_of(equations, equations->lower, i);
        if (passed < size - equations->rank && equations->dependent[passed] == i)
            passed++;
        else
            for (int j = 0; j <= i; j++)
                add_multiple(row_of(equations, equations->matrix, j), row, row[j], j, i + 1);
    }
    for (int i = 0; i < size; i++)
        for (int j = 0; j < i; j++)
            row_of(equations, equations->matrix, i)[j] = row_of(equations, equations->matrix, j)[i];
}

bool normal_equations_is_open_along(const NormalEquations *equations, DesignRow shares,
                                    int direction) {
    return fabs(design_row_dot(shares, row_of(equations, equations->lower,
                                              equations->dependent[direction]))) > LEAST_SHARE;
}

double normal_equations_leverage(const NormalEquations *equations, DesignRow shares) {
    for (int i = 0; i < equations->size - equations->rank; i++)
        if (normal_equations_is_open_along(equations, shares, i))
            return INFINITY;
    double sum = 0;
    for (const Term *term = shares.terms; term < shares.terms + shares.count; term++)
        sum += term->share *
               design_row_dot(shares, row_of(equations, equations->matrix, term->column));
    return sum > 0 ? sum : 0;
}

void normal_equations_influence(const NormalEquations *equations, DesignRow shares, double *out) {
    memset(out, 0, sizeof(double) * equations->size);
    for (const Term *term = shares.terms; term < shares.terms + shares.count; term++)
        add_multiple(out, row_of(equations, equations->matrix, term->column), term->share, 0,
                     equations->size);
}
