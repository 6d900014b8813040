// The dense operation, as passes over a strip of rows that stays in the cache.
#include "kernels/cpu/kernels.h"

enum {
    STRIP_FLOATS = 3072,   // for narrow products, whose strip stays in the first-level cache
    SMALL_WEIGHTS = 8192,  // floats
    MOST_STRIP_ROWS = 120, // for large weights, which are then read less often
    DEPTH_STEP = 4096 / PANEL,
};

// What each row of the strip starts from: the bias and the addends, as at most two rows.
typedef struct {
    const float *rows[2][MOST_STRIP_ROWS];
    int count;
} Starts;

static void add_rows(const float *a, const float *b, float *out, int count) {
    for (int i = 0; i < count; i += LANES)
        store(out + i, b ? load(a + i) + load(b + i) : load(a + i));
}

static void find_starts(const Dense *op, int top, Matrix strip, Starts *starts) {
    starts->count = 0;
    for (const Rows *addend = op->addends; addend < op->addends + 2 && addend->matrix.data;
         addend++) {
        const Rows rows = *addend;
        const float **to = starts->rows[starts->count++];
        for (int row = 0; row < strip.rows; row++)
            to[row] = rows_at(&rows, top + row);
    }
    for (int row = 0; op->bias && row < strip.rows; row++) {
        if (starts->count == 2) {
            add_rows(starts->rows[0][row], starts->rows[1][row], matrix_row(strip, row),
                     strip.stride);
            starts->rows[0][row] = matrix_row(strip, row);
        }
        starts->rows[starts->count > 0][row] = op->bias;
    }
    starts->count = MIN(starts->count + (op->bias != NULL), 2);
}

static void fill_strip(const Dense *op, int top, Matrix strip) {
    Starts starts;
    find_starts(op, top, strip, &starts);
    const int inputs = op->weights.inputs;
    if (inputs == 0 && starts.count == 0)
        memset(strip.data, 0, (size_t)strip.rows * strip.stride * sizeof(float));
    for (int row = 0; inputs == 0 && starts.count > 0 && row < strip.rows; row++)
        add_rows(starts.rows[0][row], starts.count > 1 ? starts.rows[1][row] : NULL,
                 matrix_row(strip, row), strip.stride);
    for (int done = 0, step = 0; done < inputs; done += step) {
        step = DIVIDE_UP(inputs - done, DIVIDE_UP(inputs - done, DEPTH_STEP));
        cpu_product(&(Product){.a = matrix_row(op->in, top) + done,
                               .a_stride = op->in.stride,
                               .b = op->weights.data + (size_t)done * PANEL,
                               .b_stride = PANEL,
                               .panel_stride = (size_t)inputs * PANEL,
                               .c = strip.data,
                               .c_stride = strip.stride,
                               .rows = strip.rows,
                               .columns = strip.columns,
                               .depth = step,
                               .add = done > 0,
                               .lower = op->weights.lower,
                               .lower_from = done,
                               .starts = {starts.count > 0 ? starts.rows[0] : NULL,
                                          starts.count > 1 ? starts.rows[1] : NULL}});
    }
}

// Finishes `count` columns from `left` on. The flags are constants, so each use is its own loop.
INLINE void finish_columns(const Dense *dense, int top, Matrix strip, int left, int count,
                           bool scaled, bool with_residual, bool with_others) {
    const Dense op = *dense;
    for (int row = 0; row < strip.rows; row++) {
        const float *values = matrix_row(strip, row) + left;
        const float *factor =
            with_others && op.factor.matrix.data ? rows_at(&op.factor, top + row) : NULL;
        const float *residual = with_residual ? matrix_row(op.residual, top + row) : NULL;
        float row_scale =
            with_others && op.row_scale.data ? *matrix_row(op.row_scale, top + row) : 1;
        float *out = rows_at(&op.out, top + row) + left;
        for (int i = 0; i < count; i += LANES) {
            Vector value = load(values + i);
            if (with_others)
                value *= (factor ? load(factor + left + i) : splat(1)) * row_scale;
            if (scaled)
                value *= load(op.column_scale + left + i);
            if (with_residual)
                value += op.residual_weight * load_some(residual + i, count - i);
            store_some(out + i, value, count - i);
        }
    }
}

static void finish_strip(const Dense *op, int top, Matrix strip) {
    bool residual = op->residual.data != NULL;
    bool scaled = op->column_scale != NULL;
    int count = residual ? op->residual.columns : strip.columns;
    for (int left = 0; left < strip.columns; left += count)
        if (op->factor.matrix.data || op->row_scale.data)
            finish_columns(op, top, strip, left, count, scaled, residual, true);
        else if (scaled && residual)
            finish_columns(op, top, strip, left, count, true, true, false);
        else if (scaled)
            finish_columns(op, top, strip, left, count, true, false, false);
        else if (residual)
            finish_columns(op, top, strip, left, count, false, true, false);
        else
            finish_columns(op, top, strip, left, count, false, false, false);
}

// Whether the result can be its own strip, which saves a copy.
static bool needs_no_finish(const Dense *op) {
    const Matrix out = op->out.matrix;
    bool packed = out.stride == out.columns || op->activation.kind == ACTIVATION_NONE;
    return packed && out.columns % LANES == 0 && out.stride % LANES == 0 && !op->out.index &&
           op->in.data != out.data && !op->factor.matrix.data && !op->column_scale &&
           !op->row_scale.data && !op->residual.data && op->weights.inputs > 0 &&
           !(op->bias && op->addends[1].matrix.data);
}

void cpu_dense(Lane *lane, const Dense *op) {
    const int rows = dense_rows(op), columns = op->out.matrix.columns,
              stride = ROUND_UP(columns, LANES);
    const bool deep = (size_t)op->weights.inputs * stride > SMALL_WEIGHTS,
               direct = needs_no_finish(op);
    const int step =
        deep ? MOST_STRIP_ROWS : CLAMP(STRIP_FLOATS / stride / 6 * 6, 6, MOST_STRIP_ROWS);
    StoreMark mark = lane_mark(lane);
    float *room =
        direct ? NULL : lane_device(lane, NULL, (size_t)MIN(step, rows) * stride, sizeof *room);
    for (int top = 0; !lane->failed && top < rows; top += step) {
        int count = MIN(step, rows - top);
        Matrix strip = direct ? matrix_rows(op->out.matrix, top, count)
                              : (Matrix){room, count, columns, stride};
        fill_strip(op, top, strip);
        cpu_activate(&op->activation, strip.data, (size_t)count * stride);
        if (!direct)
            finish_strip(op, top, strip);
    }
    lane_rewind(lane, mark);
}
