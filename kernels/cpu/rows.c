// Operations that make one pass over their rows.
#include "kernels/cpu/kernels.h"

void cpu_transpose(Matrix from, Matrix to) {
    const int rows = from.rows / 4 * 4, columns = from.columns / 4 * 4;
    for (int row = 0; row < rows; row += 4)
        for (int column = 0; column < columns; column += 4) {
            Quad quads[4];
            UNROLL
            for (int i = 0; i < 4; i++)
                memcpy(&quads[i], matrix_row(from, row + i) + column, sizeof(Quad));
            transpose_quads(quads);
            UNROLL
            for (int i = 0; i < 4; i++)
                memcpy(matrix_row(to, column + i) + row, &quads[i], sizeof(Quad));
        }
    for (int row = rows; row < from.rows; row++)
        for (int column = 0; column < columns; column++)
            matrix_row(to, column)[row] = matrix_row(from, row)[column];
    for (int column = columns; column < from.columns; column++)
        for (int row = 0; row < from.rows; row++)
            matrix_row(to, column)[row] = matrix_row(from, row)[column];
}

INLINE void gram_rows(const Gram *gram, int moments) {
    const Gram op = *gram;
    const size_t width = op.in.columns / moments;
    for (int row = 0; row < op.in.rows; row++) {
        const float *in = matrix_row(op.in, row);
        for (int axis = 0; axis < op.axes; axis++) {
            float *out = matrix_row(op.out, row) + gram_offset((int)width, axis, op.upper);
            Vector scales[MAX_MOMENTS];
            UNROLL
            for (int moment = 0; moment < moments; moment++)
                scales[moment] = splat(in[moment * width + axis] * op.scale);
            for (size_t i = op.upper ? axis : 0; i < width; i += LANES) {
                Vector sum = scales[0] * load(in + i);
                UNROLL
                for (int moment = 1; moment < moments; moment++)
                    sum += scales[moment] * load(in + moment * width + i);
                store_some(out + i, sum, (int)(width - i));
            }
        }
    }
}

void cpu_gram(Stream *stream, const Gram *op) {
    (void)stream;
    if (op->moments == 3)
        gram_rows(op, 3);
    else
        gram_rows(op, 4);
}

enum { GROUP = 4 }; // rows whose sums overlap, and share a square root

// For each row, the sum of its values less its mean if `centred`, or of their squares.
INLINE Quad row_sums(const float *const rows[GROUP], int columns, Quad means, bool centred,
                     bool squares) {
    Vector sums[GROUP] = {0};
    for (int column = 0; column < columns; column += LANES) {
        const bool partial = columns - column < LANES;
        UNROLL
        for (int i = 0; i < GROUP; i++) {
            Vector value = load(rows[i] + column);
            if (centred)
                value -= means[i];
            if (__builtin_expect(partial, 0))
                value = masked(first_lanes(columns - column), value);
            sums[i] += squares ? value * value : value;
        }
    }
    return four_sums(sums);
}

INLINE void normalize_group(const Normalize *op, int top, bool as_layer) {
    const int columns = op->in.columns, count = MIN(GROUP, op->in.rows - top);
    const float *rows[GROUP];
    UNROLL
    for (int i = 0; i < GROUP; i++)
        rows[i] = matrix_row(op->in, top + MIN(i, count - 1));
    Quad means = {0};
    if (as_layer)
        means = row_sums(rows, columns, means, false, false) / (float)columns;
    Quad lengths = row_sums(rows, columns, means, as_layer, true);
    if (as_layer)
        lengths = lengths / (float)columns + op->epsilon;
    UNROLL
    for (int i = 0; i < GROUP; i++) {
        float length = sqrtf(lengths[i]);
        lengths[i] = !as_layer && length < op->epsilon ? op->epsilon : length;
    }
    const Quad scales = 1 / lengths;
    for (int i = 0; i < count; i++) {
        const float mean = means[i], scale = scales[i];
        float *out = matrix_row(op->out, top + i);
        if (!as_layer)
            *out = scale;
        for (int column = 0; as_layer && column < columns; column += LANES)
            store_some(out + column,
                       (load(rows[i] + column) - mean) * scale * load(op->gain + column) +
                           load(op->bias + column),
                       columns - column);
    }
}

void cpu_normalize(Stream *stream, const Normalize *normalize) {
    const Normalize op = *normalize;
    (void)stream;
    for (int top = 0; top < op.in.rows; top += GROUP)
        if (op.gain)
            normalize_group(&op, top, true);
        else
            normalize_group(&op, top, false);
}
