// The pairs of each centre's neighbours.
#include "kernels/cpu/kernels.h"

INLINE void pool_integers(int32_t *to, Mask value) {
    store((float *)to, (Vector)value);
}

// `columns` holds x, y, z and the switch of each row of the operands. A row's last vector spills
// into the place of the next row's pairs, which are written later.
INLINE void write_row(const Pairs *op, Matrix columns, int row, int start, int end, int at) {
    const float *x = matrix_row(columns, 0), *y = matrix_row(columns, 1);
    const float *z = matrix_row(columns, 2), *switches = matrix_row(columns, 3);
    const float own[4] = {x[row], y[row], z[row], switches[row]};
    const Mask own_type = (Mask){0} + op->types[row];
    for (int k = start; k < end; k += LANES, at += LANES) {
        const Vector dot = own[0] * load(x + k) + own[1] * load(y + k) + own[2] * load(z + k);
        const Mask right = stream_numbers() + k;
        const Mask type = (Mask)masked(right < end, load((const float *)op->types + k));
        const Mask high = op->unordered ? larger_signed(own_type, type) : type;
        store(op->dots.data + at, dot);
        store(op->weighted_dots.data + at, op->unordered ? dot + masked(right > row, dot) : dot);
        store(op->both_switches.data + at, own[3] * load(switches + k));
        pool_integers(op->left + at, (Mask){0} + row);
        pool_integers(op->right + at, right);
        pool_integers(op->key + at, (own_type + type - high) * op->type_count + high);
    }
}

void cpu_pairs(Stream *stream, const Pairs *pairs) {
    const Pairs op = *pairs; // a copy, which stores cannot alias
    PoolMark mark = stream_mark(stream);
    const Matrix columns = stream_matrix(stream, NULL, 4, op.vectors.rows);
    if (stream->failed)
        return;
    cpu_transpose(op.vectors, matrix_rows(columns, 0, 3));
    cpu_transpose(op.switches, matrix_rows(columns, 3, 1));
    int at = 0;
    for (int segment = 0; segment < op.segments.count; segment++) {
        const int first = op.segments.first[segment] - op.segments.base;
        const int end = op.segments.first[segment + 1] - op.segments.base;
        for (int row = first; row < end; row++) {
            const int start = op.unordered ? row : first;
            op.row_first[row] = at;
            write_row(&op, columns, row, start, end, at);
            at += end - start;
        }
    }
    op.row_first[op.vectors.rows] = at;
    stream_rewind(stream, mark);
}
