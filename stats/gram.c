#include "stats/gram.h"

#include <math.h>
#include <string.h>

#define LEAST_PIVOT 1e-10 // as a share of the diagonal; below it is rounding
#define LEAST_SHARE 1e-7  // that counts as lying outside the rows' span

bool gram_open(Gram *gram, int size, Arena *arena, Error *error) {
    const size_t square = (size_t)size * size;
    *gram = (Gram){.size = size,
                   .matrix = ARENA_ZEROED(arena, double, square, error),
                   .vector = ARENA_ZEROED(arena, double, size, error),
                   .lower = ARENA_ARRAY(arena, double, square, error),
                   .scale = ARENA_ARRAY(arena, double, size, error),
                   .dependent = ARENA_ARRAY(arena, int, size, error)};
    return gram->matrix && gram->vector && gram->lower && gram->scale && gram->dependent;
}

void gram_clear(Gram *gram) {
    memset(gram->matrix, 0, sizeof(double) * gram->size * gram->size);
    memset(gram->vector, 0, sizeof(double) * gram->size);
}

static double *row_of(const Gram *gram, double *matrix, int64_t row) {
    return matrix + row * gram->size;
}

void gram_add(Gram *gram, Shares shares, double target, double weight) {
    for (int i = 0; i < shares.count; i++) {
        const double scaled = weight * shares.terms[i].share;
        double *row = row_of(gram, gram->matrix, shares.terms[i].column);
        for (int j = i; j < shares.count; j++)
            row[shares.terms[j].column] += scaled * shares.terms[j].share;
        gram->vector[shares.terms[i].column] += scaled * target;
    }
}

static void add_multiple(double *restrict to, const double *restrict from, double factor, int first,
                         int end) {
    if (factor != 0)
        for (int i = first; i < end; i++)
            to[i] += factor * from[i];
}

// The row of a dependent column is zero.
static void factorise(Gram *gram) {
    const int size = gram->size;
    for (int i = 0; i < size; i++)
        gram->scale[i] = row_of(gram, gram->matrix, i)[i];
    gram->rank = 0;
    for (int i = 0; i < size; i++) {
        double *row = row_of(gram, gram->matrix, i), factor = 0;
        if (row[i] > LEAST_PIVOT * gram->scale[i]) {
            factor = 1 / sqrt(row[i]);
            gram->rank++;
        } else {
            gram->dependent[i - gram->rank] = i;
        }
        for (int j = i; j < size; j++)
            row[j] *= factor;
        for (int j = i + 1; j < size; j++)
            add_multiple(row_of(gram, gram->matrix, j), row, -row[j], j, size);
    }
}

void gram_solve(Gram *gram) {
    double *vector = gram->vector;
    factorise(gram);
    for (int i = 0; i < gram->size; i++) {
        const double *row = row_of(gram, gram->matrix, i);
        vector[i] = row[i] != 0 ? vector[i] / row[i] : 0;
        add_multiple(vector, row, -vector[i], i + 1, gram->size);
    }
    for (int i = gram->size - 1; i >= 0; i--) {
        const double *row = row_of(gram, gram->matrix, i);
        double rest = vector[i];
        for (int j = i + 1; j < gram->size; j++)
            rest -= row[j] * vector[j];
        vector[i] = row[i] != 0 ? rest / row[i] : 0;
    }
}

void gram_invert(Gram *gram) {
    const int size = gram->size;
    memset(gram->lower, 0, sizeof(double) * size * size);
    for (int i = 0; i < size; i++) {
        const double *upper = row_of(gram, gram->matrix, i);
        double *row = row_of(gram, gram->lower, i);
        row[i] = 1;
        for (int j = 0; upper[i] != 0 && j <= i; j++)
            row[j] /= upper[i];
        for (int j = i + 1; j < size; j++)
            add_multiple(row_of(gram, gram->lower, j), row, -upper[j], 0, i + 1);
    }
    memset(gram->matrix, 0, sizeof(double) * size * size);
    for (int i = 0, passed = 0; i < size; i++) {
        const double *row = row_of(gram, gram->lower, i);
        if (passed < size - gram->rank && gram->dependent[passed] == i)
            passed++;
        else
            for (int j = 0; j <= i; j++)
                add_multiple(row_of(gram, gram->matrix, j), row, row[j], j, i + 1);
    }
    for (int i = 0; i < size; i++)
        for (int j = 0; j < i; j++)
            row_of(gram, gram->matrix, i)[j] = row_of(gram, gram->matrix, j)[i];
}

bool gram_is_open_along(const Gram *gram, Shares shares, int direction) {
    return fabs(shares_dot(shares, row_of(gram, gram->lower, gram->dependent[direction]))) >
           LEAST_SHARE;
}

double gram_leverage(const Gram *gram, Shares shares) {
    for (int i = 0; i < gram->size - gram->rank; i++)
        if (gram_is_open_along(gram, shares, i))
            return INFINITY;
    double sum = 0;
    for (const Term *term = shares.terms; term < shares.terms + shares.count; term++)
        sum += term->share * shares_dot(shares, row_of(gram, gram->matrix, term->column));
    return sum > 0 ? sum : 0;
}

void gram_influence(const Gram *gram, Shares shares, double *out) {
    memset(out, 0, sizeof(double) * gram->size);
    for (const Term *term = shares.terms; term < shares.terms + shares.count; term++)
        add_multiple(out, row_of(gram, gram->matrix, term->column), term->share, 0, gram->size);
}
