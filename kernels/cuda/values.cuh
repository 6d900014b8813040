// Single values of the operations that a segment sum can take its values from.
#pragma once

#include "kernels/cuda/launch.cuh"

// Multiplies `in`, which is some of the operation's rows, by its weights. The result is packed, and
// in the scratch; NULL without weights.
const float *cuda_product(Stream *stream, const Dense *op, Matrix in);

// `value` is that of the product.
static inline __device__ float dense_value(const Dense *op, int row, int column, float value) {
    if (op->bias)
        value += op->bias[column];
    if (op->addends[0].matrix.data)
        value += rows_at(&op->addends[0], row)[column];
    if (op->addends[1].matrix.data)
        value += rows_at(&op->addends[1], row)[column];
    value = activate(&op->activation, value);
    if (op->factor.matrix.data)
        value *= rows_at(&op->factor, row)[column];
    if (op->column_scale)
        value *= op->column_scale[column];
    if (op->row_scale.data)
        value *= *matrix_row(op->row_scale, row);
    if (op->residual.data) {
        int half = op->residual.columns;
        value += op->residual_weight *
                 matrix_row(op->residual, row)[column < half ? column : column - half];
    }
    if (op->extra.matrix.data)
        value += rows_at(&op->extra, row)[column];
    return value;
}

static inline __device__ float lookup_value(const Lookup *op, int row, int column) {
    const Table *table = &op->tables[op->key ? op->key[row] : 0];
    float t = 0, value = 0;
    const float *terms = table_find(table, *matrix_row(op->x, row), &t) + column;
    for (size_t term = 0; term < TABLE_TERMS; term++)
        value = value * t + terms[term * table->stride];
    if (op->gate.matrix.data)
        value += value * rows_at(&op->gate, row)[column] * scale_at(op->gate_scale, row);
    return value;
}
