#include "stats/bias/fit/qr_factor.h"

#include "base/util.h"

#include <math.h>

// The number after `index` among the rows or columns in use.
static int next_used(const QrFactor *factor, int index) {
    return index + 1 == factor->columns ? factor->capacity : index + 1;
}

static int first_used(const QrFactor *factor) {
    return next_used(factor, -1);
}

bool qr_factor_widen(QrFactor *factor, int columns, Arena *arena, Error *error) {
    if (factor->matrix && columns <= factor->capacity) {
        factor->columns = MAX(factor->columns, columns);
        return true;
    }
    QrFactor wider = {.capacity = MAX(columns, MAX(2 * factor->capacity, 16)), .columns = columns};
    size_t size = wider.capacity + 2;
    wider.matrix = ARENA_ZEROED(arena, double, size *size, error);
    wider.row = ARENA_ZEROED(arena, double, size, error);
    if (!wider.matrix || !wider.row)
        return false;
    int shift = wider.capacity - factor->capacity;
    for (int i = 0; factor->matrix && i < factor->capacity + 2; i++)
        for (int j = i; j < factor->capacity + 2; j++)
            qr_factor_row(
                &wider,
                i + (i < factor->capacity ? 0 : shift))[j + (j < factor->capacity ? 0 : shift)] =
                qr_factor_row(factor, i)[j];
    *factor = wider;
    return true;
}

static void rotate(double *restrict upper, double *restrict lower, int first, int end,
                   double cosine, double sine) {
    for (int i = first; i < end; i++) {
        double old = upper[i];
        upper[i] = cosine * old + sine * lower[i];
        lower[i] = cosine * lower[i] - sine * old;
    }
}

void qr_factor_add_row(QrFactor *factor) {
    double *row = factor->row;
    const int end = factor->capacity + 2;
    for (int i = first_used(factor); i < end; i = next_used(factor, i)) {
        if (row[i] == 0)
            continue;
        double *upper = qr_factor_row(factor, i);
        double squares = upper[i] * upper[i] + row[i] * row[i]; // hypot is slow, and this is serial
        double length = isnormal(squares) ? sqrt(squares) : hypot(upper[i], row[i]);
        double cosine = upper[i] / length, sine = row[i] / length;
        rotate(upper, row, i + 1, factor->columns, cosine, sine);
        rotate(upper, row, MAX(i + 1, factor->capacity), end, cosine, sine);
        upper[i] = length;
        row[i] = 0;
    }
}

double qr_factor_squares(const QrFactor *factor, const double *x, double offset, double *sum) {
    double squares = 0, total = 0;
    for (int i = first_used(factor); i < factor->capacity + 2; i = next_used(factor, i)) {
        const double *row = qr_factor_row(factor, i);
        double residual = row[qr_factor_target(factor)] - offset * row[qr_factor_one(factor)];
        for (int j = i; j < factor->columns; j++)
            residual -= row[j] * x[j];
        squares += residual * residual;
        total += residual * row[qr_factor_one(factor)];
    }
    if (sum)
        *sum = total;
    return squares;
}

double qr_factor_fitted_squares(const QrFactor *factor, const double *x) {
    double squares = 0;
    for (int i = 0; i < factor->columns; i++) {
        double fitted = 0;
        for (int j = i; j < factor->columns; j++)
            fitted += qr_factor_row(factor, i)[j] * x[j];
        squares += fitted * fitted;
    }
    return squares;
}
