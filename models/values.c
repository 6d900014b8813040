#include "models/values.h"

#include "base/util.h"

#include <string.h>

static size_t size_of(Values values) {
    return (size_t)values.rows * values.columns;
}

static double *row_of(Values values, int row) {
    return values.data + (size_t)row * values.columns;
}

static Values make(Lane *lane, Store *store, int rows, int columns) {
    return (Values){lane_host(lane, store, (size_t)rows * columns, sizeof(double)), rows, columns};
}

Values values_filled(Lane *lane, int rows, int columns, double value) {
    Values out = make(lane, NULL, rows, columns);
    for (size_t i = 0; out.data && i < size_of(out); i++)
        out.data[i] = value;
    return out;
}

Values values_identity(Lane *lane, int size) {
    Values out = values_filled(lane, size, size, 0);
    for (int i = 0; out.data && i < size; i++)
        row_of(out, i)[i] = 1;
    return out;
}

Values values_scaled(Lane *lane, Values values, double factor) {
    Values out = make(lane, NULL, values.rows, values.columns);
    for (size_t i = 0; out.data && i < size_of(out); i++)
        out.data[i] = values.data[i] * factor;
    return out;
}

Values values_transposed(Lane *lane, Values values) {
    Values out = make(lane, NULL, values.columns, values.rows);
    for (int row = 0; out.data && row < out.rows; row++)
        for (int column = 0; column < out.columns; column++)
            row_of(out, row)[column] = row_of(values, column)[row];
    return out;
}

Values values_product(Lane *lane, Values left, Values right) {
    Values out = values_filled(lane, left.rows, right.columns, 0);
    for (int row = 0; out.data && row < out.rows; row++)
        for (int inner = 0; inner < left.columns; inner++) {
            double factor = row_of(left, row)[inner];
            for (int column = 0; column < out.columns; column++)
                row_of(out, row)[column] += factor * row_of(right, inner)[column];
        }
    return out;
}

static double dot(const double *a, const double *b, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

// One Householder reflection for each row.
Values values_rotated(Lane *lane, Values values, int rows) {
    Values out = values_scaled(lane, values, 1);
    for (int pivot = 0; out.data && pivot < MIN(rows, out.columns); pivot++) {
        const int count = out.columns - pivot;
        double *mirror = row_of(out, pivot) + pivot;
        const double length = copysign(sqrt(dot(mirror, mirror, count)), mirror[0]);
        mirror[0] += length;
        for (int row = pivot + 1; length != 0 && row < out.rows; row++) {
            double *other = row_of(out, row) + pivot;
            const double share = dot(other, mirror, count) / length / mirror[0];
            for (int i = 0; i < count; i++)
                other[i] -= share * mirror[i];
        }
        memset(mirror, 0, count * sizeof *mirror);
        mirror[0] = -length;
    }
    return out;
}

Values values_rows(Lane *lane, Values values, int first, int count, int step) {
    Values out = make(lane, NULL, count, values.columns);
    for (int row = 0; out.data && row < count; row++)
        memcpy(row_of(out, row), row_of(values, first + row * step), out.columns * sizeof(double));
    return out;
}

Values values_columns(Lane *lane, Values values, int first, int count, int step) {
    Values out = make(lane, NULL, values.rows, count);
    for (int row = 0; out.data && row < out.rows; row++)
        for (int column = 0; column < count; column++)
            row_of(out, row)[column] = row_of(values, row)[first + column * step];
    return out;
}

Values values_beside(Lane *lane, Values left, Values right) {
    if (size_of(left) == 0)
        return right;
    Values out = make(lane, NULL, left.rows, left.columns + right.columns);
    for (int row = 0; out.data && row < out.rows; row++) {
        memcpy(row_of(out, row), row_of(left, row), left.columns * sizeof(double));
        memcpy(row_of(out, row) + left.columns, row_of(right, row), right.columns * sizeof(double));
    }
    return out;
}

Values values_below(Lane *lane, Values top, Values bottom) {
    if (size_of(top) == 0)
        return bottom;
    Values out = make(lane, NULL, top.rows + bottom.rows, top.columns);
    if (out.data) {
        memcpy(out.data, top.data, size_of(top) * sizeof(double));
        memcpy(row_of(out, top.rows), bottom.data, size_of(bottom) * sizeof(double));
    }
    return out;
}

Values values_placed(Lane *lane, Values values, const int *places, int rows) {
    if (!places)
        return values;
    Values out = values_filled(lane, rows, values.columns, 0);
    for (int row = 0; out.data && row < values.rows; row++)
        for (int column = 0; column < out.columns; column++)
            row_of(out, places[row])[column] += row_of(values, row)[column];
    return out;
}

Values values_keep(const Scope *scope, Values values) {
    Values out = make(scope_lane(scope), scope->loader->store, values.rows, values.columns);
    if (out.data && size_of(out))
        memcpy(out.data, values.data, size_of(out) * sizeof(double));
    return out;
}

Matrix values_upload(const Scope *scope, Values values) {
    return lane_upload_matrix(scope_lane(scope), scope->loader->store, values.data, values.rows,
                              values.columns);
}

Weights values_upload_weights(const Scope *scope, Values values) {
    return lane_upload_weights(scope_lane(scope), scope->loader->store, values.data, values.rows,
                               values.columns);
}
