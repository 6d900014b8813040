// Views of float32 matrices in a backend's memory. They own nothing.
#pragma once

#include "kernels/portable.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Kernels may read, and ignore, this many floats past the end of any row or vector.
enum { READ_SLACK = 16 };

// An operand whose `data` is NULL is absent.
typedef struct {
    float *data;
    int rows, columns, stride;
} Matrix;

// A gather or a scatter: row i is row index[i] - base of the matrix, or row i if there is no index.
typedef struct {
    Matrix matrix;
    const int32_t *index;
    int base;
} IndexedRows;

// Segment i is the rows from first[i] - base up to first[i + 1] - base, as in a CSR
// matrix. Usually the rows are edges, and a segment holds those of one centre atom.
typedef struct {
    const int32_t *first;
    int count, base;
} Segments;

// A layer's matrix of `inputs` rows and `outputs` columns, packed by stream_upload_weights: panels
// of Backend.panel columns, one after the other.
typedef struct {
    const float *data;
    int inputs, outputs;
    bool lower; // lower triangular: column c is zero in the rows before c
} Weights;

PORTABLE float *matrix_row(Matrix matrix, int row) {
    return matrix.data + (size_t)row * matrix.stride;
}

// From a column of factors, which are 1 if it is absent.
PORTABLE float scale_at(Matrix column, int row) {
    return column.data ? *matrix_row(column, row) : 1;
}

PORTABLE float *rows_at(const IndexedRows *rows, int row) {
    return matrix_row(rows->matrix, rows->index ? rows->index[row] - rows->base : row);
}

PORTABLE int segment_start(Segments segments, int segment) {
    return segments.first[segment] - segments.base;
}

PORTABLE int segment_end(Segments segments, int segment) {
    return segment_start(segments, segment + 1);
}

PORTABLE Matrix matrix_rows(Matrix matrix, int first, int count) {
    Matrix part = {matrix.data ? matrix_row(matrix, first) : NULL, count, matrix.columns,
                   matrix.stride};
    return part;
}

PORTABLE Matrix matrix_columns(Matrix matrix, int first, int count) {
    Matrix part = {matrix.data ? matrix.data + first : NULL, matrix.rows, count, matrix.stride};
    return part;
}

// A shape without data, for a result that a SegmentSum never stores.
PORTABLE Matrix matrix_shape(int rows, int columns) {
    Matrix shape = {NULL, rows, columns, columns};
    return shape;
}

PORTABLE IndexedRows rows_of(Matrix matrix) {
    IndexedRows rows = {matrix, NULL, 0};
    return rows;
}

PORTABLE IndexedRows rows_indexed(Matrix matrix, const int32_t *index, int base) {
    IndexedRows rows = {matrix, index, base};
    return rows;
}
