// The dense operation, as passes over a strip of rows that stays in the cache.
#include "kernels/cpu/kernels.h"

enum {
    STRIP_FLOATS = 6144,   // for narrow products, whose strip stays in the first-level cache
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

static void list_rows(IndexedRows rows, int top, int count, const float **restrict to) {
    const uint32_t stride = rows.matrix.stride;
    for (int row = 0; rows.index && row < count; row++)
        to[row] = rows.matrix.data + (size_t)(uint32_t)(rows.index[top + row] - rows.base) * stride;
    for (int row = 0; !rows.index && row < count; row++)
        to[row] = matrix_row(rows.matrix, top + row);
}

static void find_starts(const Dense *op, int top, Matrix strip, Starts *starts) {
    int count = 0;
    for (; count < 2 && op->addends[count].matrix.data; count++)
        list_rows(op->addends[count], top, strip.rows, starts->rows[count]);
    if (op->bias && count == 2) {
        for (int row = 0; row < strip.rows; row++)
            add_rows(starts->rows[0][row], starts->rows[1][row], matrix_row(strip, row),
                     strip.stride);
        list_rows(rows_of(strip), 0, strip.rows, starts->rows[0]);
        count = 1;
    }
    for (int row = 0; op->bias && row < strip.rows; row++)
        starts->rows[count][row] = op->bias;
    starts->count = count + (op->bias != NULL);
}

static void fill_strip(const Dense *op, int top, Matrix strip, const Starts *starts) {
    const int inputs = op->weights.inputs;
    if (inputs == 0 && starts->count == 0)
        memset(strip.data, 0, (size_t)strip.rows * strip.stride * sizeof(float));
    for (int row = 0; inputs == 0 && starts->count > 0 && row < strip.rows; row++)
        add_rows(starts->rows[0][row], starts->count > 1 ? starts->rows[1][row] : NULL,
                 matrix_row(strip, row), strip.stride);
    for (int done = 0, step = 0; done < inputs; done += step) {
        step = DIVIDE_UP(inputs - done, DIVIDE_UP(inputs - done, DEPTH_STEP));
        const bool first = done == 0;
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
                               .addends = {first && starts->count > 0 ? starts->rows[0] : NULL,
                                           first && starts->count > 1 ? starts->rows[1] : NULL}});
    }
}

// Rows of the result, after the activation.
typedef struct {
    const float *const *rows;
    int top, count;
} Activated;

// One row's operands, from some column on.
typedef struct {
    const float *values, *factor, *column_scale, *residual, *extra;
    float row_scale, residual_weight;
    float *out;
} Finish;

// The flags are constants, so each use is its own loop.
typedef struct {
    bool scaled, with_residual, with_extra, with_others;
} Needs;

INLINE void finish_vector(Finish row, int i, int lanes, Needs needs) {
    Vector value = load(row.values + i);
    if (needs.with_others)
        value *= (row.factor ? load(row.factor + i) : splat(1)) * row.row_scale;
    if (needs.scaled)
        value *= load(row.column_scale + i);
    if (needs.with_residual)
        value += row.residual_weight * load_some(row.residual + i, lanes);
    if (needs.with_extra)
        value += load(row.extra + i);
    store_some(row.out + i, value, lanes);
}

// Finishes `count` columns from `left` on.
INLINE void finish_columns(const Dense *dense, Activated from, int left, int count, Needs needs) {
    const Dense op = *dense;
    for (int at = from.top; at < from.top + from.count; at++) {
        const Finish row = {
            from.rows[at - from.top] + left,
            needs.with_others && op.factor.matrix.data ? rows_at(&op.factor, at) + left : NULL,
            needs.scaled ? op.column_scale + left : NULL,
            needs.with_residual ? matrix_row(op.residual, at) : NULL,
            needs.with_extra ? rows_at(&op.extra, at) + left : NULL,
            needs.with_others && op.row_scale.data ? *matrix_row(op.row_scale, at) : 1,
            op.residual_weight,
            rows_at(&op.out, at) + left};
        int i = 0;
        for (; i + 2 * LANES <= count; i += 2 * LANES) {
            finish_vector(row, i, LANES, needs);
            finish_vector(row, i + LANES, LANES, needs);
        }
        for (; i < count; i += LANES)
            finish_vector(row, i, count - i, needs);
    }
}

static void finish(const Dense *op, Activated from) {
    const bool residual = op->residual.data != NULL, scaled = op->column_scale != NULL;
    const bool extra = op->extra.matrix.data != NULL;
    const int columns = op->out.matrix.columns, count = residual ? op->residual.columns : columns;
    for (int left = 0; left < columns; left += count)
        if (op->factor.matrix.data || op->row_scale.data || (extra && !(scaled && residual)))
            finish_columns(op, from, left, count, (Needs){scaled, residual, extra, true});
        else if (extra)
            finish_columns(op, from, left, count, (Needs){true, true, true, false});
        else if (scaled && residual)
            finish_columns(op, from, left, count, (Needs){true, true, false, false});
        else if (scaled)
            finish_columns(op, from, left, count, (Needs){true, false, false, false});
        else if (residual)
            finish_columns(op, from, left, count, (Needs){false, true, false, false});
        else
            finish_columns(op, from, left, count, (Needs){false, false, false, false});
}

// Whether the result can be its own strip, which saves a copy.
static bool needs_no_finish(const Dense *op) {
    const Matrix out = op->out.matrix;
    bool packed = out.stride == out.columns || op->activation.kind == ACTIVATION_NONE;
    return packed && out.columns % LANES == 0 && out.stride % LANES == 0 && !op->out.index &&
           op->in.data != out.data && !op->factor.matrix.data && !op->column_scale &&
           !op->row_scale.data && !op->residual.data && !op->extra.matrix.data &&
           op->weights.inputs > 0 && !(op->bias && op->addends[1].matrix.data);
}

void cpu_dense(Stream *stream, const Dense *op) {
    const int rows = dense_rows(op), columns = op->out.matrix.columns,
              stride = ROUND_UP(columns, LANES);
    const bool deep = (size_t)op->weights.inputs * stride > SMALL_WEIGHTS,
               direct = needs_no_finish(op);
    const int step =
        deep ? MOST_STRIP_ROWS : CLAMP(STRIP_FLOATS / stride / 6 * 6, 6, MOST_STRIP_ROWS);
    PoolMark mark = stream_mark(stream);
    float *room =
        direct ? NULL : stream_device(stream, NULL, (size_t)MIN(step, rows) * stride, sizeof *room);
    for (int top = 0; !stream->failed && top < rows; top += step) {
        int count = MIN(step, rows - top);
        Matrix strip = direct ? matrix_rows(op->out.matrix, top, count)
                              : (Matrix){room, count, columns, stride};
        Starts starts;
        find_starts(op, top, strip, &starts);
        if (op->weights.inputs > 0 || starts.count != 1 || op->activation.kind != ACTIVATION_NONE) {
            fill_strip(op, top, strip, &starts);
            cpu_activate(&op->activation, strip.data, (size_t)count * stride);
            list_rows(rows_of(strip), 0, direct ? 0 : count, starts.rows[0]);
        }
        if (!direct)
            finish(op, (Activated){starts.rows[0], top, count});
    }
    stream_rewind(stream, mark);
}
