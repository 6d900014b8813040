// The pairs of each centre's neighbours.
#include "kernels/neighbors/pairs.h"
#include "kernels/cpu/kernels.h"

INLINE void store_integers(int32_t *to, Mask value) {
    store((float *)to, (Vector)value);
}

// `columns` holds x, y, z and the switch of each row of the operands. A row's last vector spills
// into the place of the next row's pairs, which are written later.
INLINE void write_row(const Pairs *op, Matrix columns, PairRow row) {
    const float *x = matrix_row(columns, 0), *y = matrix_row(columns, 1);
    const float *z = matrix_row(columns, 2), *switches = matrix_row(columns, 3);
    const float x_j = x[row.j], y_j = y[row.j], z_j = z[row.j], switch_j = switches[row.j];
    const Mask type_j = (Mask){0} + op->types[row.j];
    for (int k = row.start, pair = row.first_pair; k < row.end; k += LANES, pair += LANES) {
        const Vector dot = x_j * load(x + k) + y_j * load(y + k) + z_j * load(z + k);
        const Mask right = lane_numbers() + k;
        const Mask type_k = (Mask)masked(right < row.end, load((const float *)op->types + k));
        const Mask second = op->unordered ? larger_signed(type_j, type_k) : type_k;
        store(op->dots.data + pair, dot);
        store(op->weighted_dots.data + pair,
              op->unordered ? dot + masked(right > row.j, dot) : dot);
        store(op->both_switches.data + pair, switch_j * load(switches + k));
        store_integers(op->left + pair, (Mask){0} + row.j);
        store_integers(op->right + pair, right);
        store_integers(op->key + pair, PAIR_KEY(op, type_j, type_k, second));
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
    for (int segment = 0; segment < op.segments.count; segment++)
        for (PairRow row = pair_row(&op, segment, segment_start(op.segments, segment));
             row.j < row.end; row = next_pair_row(&op, row)) {
            op.row_first[row.j] = row.first_pair;
            write_row(&op, columns, row);
        }
    op.row_first[op.vectors.rows] = op.dots.rows;
    stream_rewind(stream, mark);
}
