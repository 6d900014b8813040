#include "models/load/host_matrix.h"

#include "base/util.h"

#include <string.h>

static size_t size_of(HostMatrix values) {
    return (size_t)values.rows * values.columns;
}

static double *row_of(HostMatrix values, int row) {
    return values.data + (size_t)row * values.columns;
}

static HostMatrix make(Stream *stream, MemoryPool *pool, int rows, int columns) {
    return (HostMatrix){.data = stream_host(stream, pool, (size_t)rows * columns, sizeof(double)),
                        .rows = rows,
                        .columns = columns};
}

HostMatrix host_matrix_filled(Stream *stream, int rows, int columns, double value) {
    HostMatrix out = make(stream, NULL, rows, columns);
    for (size_t i = 0; out.data && i < size_of(out); i++)
        out.data[i] = value;
    return out;
}

HostMatrix host_matrix_identity(Stream *stream, int size) {
    HostMatrix out = host_matrix_filled(stream, size, size, 0);
    for (int i = 0; out.data && i < size; i++)
        row_of(out, i)[i] = 1;
    return out;
}

HostMatrix host_matrix_scaled(Stream *stream, HostMatrix values, double factor) {
    HostMatrix out = make(stream, NULL, values.rows, values.columns);
    for (size_t i = 0; out.data && i < size_of(out); i++)
        out.data[i] = values.data[i] * factor;
    return out;
}

HostMatrix host_matrix_transposed(Stream *stream, HostMatrix values) {
    HostMatrix out = make(stream, NULL, values.columns, values.rows);
    for (int row = 0; out.data && row < out.rows; row++)
        for (int column = 0; column < out.columns; column++)
            row_of(out, row)[column] = row_of(values, column)[row];
    return out;
}

HostMatrix host_matrix_product(Stream *stream, HostMatrix left, HostMatrix right) {
    HostMatrix out = host_matrix_filled(stream, left.rows, right.columns, 0);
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
HostMatrix host_matrix_rotated(Stream *stream, HostMatrix values, int rows) {
    HostMatrix out = host_matrix_scaled(stream, values, 1);
    for (int pivot = 0; out.data && pivot < MIN(rows, out.columns); pivot++) {
        const int count = out.columns - pivot;
        double *reflector = row_of(out, pivot) + pivot;
        const double length = copysign(sqrt(dot(reflector, reflector, count)), reflector[0]);
        reflector[0] += length;
        for (int row = pivot + 1; length != 0 && row < out.rows; row++) {
            double *other = row_of(out, row) + pivot;
            const double share = dot(other, reflector, count) / length / reflector[0];
            for (int i = 0; i < count; i++)
                other[i] -= share * reflector[i];
        }
        memset(reflector, 0, count * sizeof *reflector);
        reflector[0] = -length;
    }
    return out;
}

HostMatrix host_matrix_rows(Stream *stream, HostMatrix values, int first, int count, int step) {
    HostMatrix out = make(stream, NULL, count, values.columns);
    for (int row = 0; out.data && row < count; row++)
        memcpy(row_of(out, row), row_of(values, first + row * step), out.columns * sizeof(double));
    return out;
}

HostMatrix host_matrix_columns(Stream *stream, HostMatrix values, int first, int count, int step) {
    HostMatrix out = make(stream, NULL, values.rows, count);
    for (int row = 0; out.data && row < out.rows; row++)
        for (int column = 0; column < count; column++)
            row_of(out, row)[column] = row_of(values, row)[first + column * step];
    return out;
}

HostMatrix host_matrix_beside(Stream *stream, HostMatrix left, HostMatrix right) {
    if (size_of(left) == 0)
        return right;
    HostMatrix out = make(stream, NULL, left.rows, left.columns + right.columns);
    for (int row = 0; out.data && row < out.rows; row++) {
        memcpy(row_of(out, row), row_of(left, row), left.columns * sizeof(double));
        memcpy(row_of(out, row) + left.columns, row_of(right, row), right.columns * sizeof(double));
    }
    return out;
}

HostMatrix host_matrix_below(Stream *stream, HostMatrix top, HostMatrix bottom) {
    if (size_of(top) == 0)
        return bottom;
    HostMatrix out = make(stream, NULL, top.rows + bottom.rows, top.columns);
    if (out.data) {
        memcpy(out.data, top.data, size_of(top) * sizeof(double));
        memcpy(row_of(out, top.rows), bottom.data, size_of(bottom) * sizeof(double));
    }
    return out;
}

HostMatrix host_matrix_scatter_rows(Stream *stream, HostMatrix values, const int *targets,
                                    int rows) {
    if (!targets)
        return values;
    HostMatrix out = host_matrix_filled(stream, rows, values.columns, 0);
    for (int row = 0; out.data && row < values.rows; row++)
        for (int column = 0; column < out.columns; column++)
            row_of(out, targets[row])[column] += row_of(values, row)[column];
    return out;
}

HostMatrix host_matrix_keep(const Scope *scope, HostMatrix values) {
    HostMatrix out = make(scope_stream(scope), scope->loader->pool, values.rows, values.columns);
    if (out.data && size_of(out))
        memcpy(out.data, values.data, size_of(out) * sizeof(double));
    return out;
}

Matrix host_matrix_upload(const Scope *scope, HostMatrix values) {
    return stream_upload_matrix(scope_stream(scope), scope->loader->pool, values.data, values.rows,
                                values.columns);
}

Weights host_matrix_upload_weights(const Scope *scope, HostMatrix values) {
    return stream_upload_weights(scope_stream(scope), scope->loader->pool, values.data, values.rows,
                                 values.columns);
}
