// The dense operation, as passes over a strip of rows that stays in the cache: the product with its
// addends, the activation, and then the epilogue, which scales the result and adds the residual.
#include "kernels/cpu/kernels.h"

enum {
    STRIP_FLOATS = 6144,       // for narrow products, whose strip stays in the first-level cache
    SMALL_WEIGHTS = 8192,      // floats
    MOST_STRIP_ROWS = 120,     // for large weights, which are then read less often
    DEPTH_STEP = 4096 / PANEL, // inputs at once; 16 KiB of a panel stay in the first-level cache
};

// What each row of the strip starts from: the bias and the addends, as at most two rows.
typedef struct {
    const float *rows[2][MOST_STRIP_ROWS];
    int count;
} StripAddends;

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

static void find_addends(const Dense *op, int top, Matrix strip, StripAddends *addends) {
    int count = 0;
    for (; count < 2 && op->addends[count].matrix.data; count++)
        list_rows(op->addends[count], top, strip.rows, addends->rows[count]);
    if (op->bias && count == 2) {
        for (int row = 0; row < strip.rows; row++)
            add_rows(addends->rows[0][row], addends->rows[1][row], matrix_row(strip, row),
                     strip.stride);
        list_rows(rows_of(strip), 0, strip.rows, addends->rows[0]);
        count = 1;
    }
    for (int row = 0; op->bias && row < strip.rows; row++)
        addends->rows[count][row] = op->bias;
    addends->count = count + (op->bias != NULL);
}

static void fill_strip(const Dense *op, int top, Matrix strip, const StripAddends *addends) {
    const int inputs = op->weights.inputs;
    if (inputs == 0 && addends->count == 0)
        memset(strip.data, 0, (size_t)strip.rows * strip.stride * sizeof(float));
    for (int row = 0; inputs == 0 && addends->count > 0 && row < strip.rows; row++)
        add_rows(addends->rows[0][row], addends->count > 1 ? addends->rows[1][row] : NULL,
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
                               .addends = {first && addends->count > 0 ? addends->rows[0] : NULL,
                                           first && addends->count > 1 ? addends->rows[1] : NULL}});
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
} EpilogueRow;

// The steps of an epilogue. Where the flags are constants, the compiler makes a loop without the
// rest.
typedef struct {
    bool column_scale, residual, extra;
    bool row_factors; // `factor` and `row_scale`
} EpilogueSteps;

INLINE void epilogue_vector(EpilogueRow row, int i, int lanes, EpilogueSteps steps) {
    Vector value = load(row.values + i);
    if (steps.row_factors)
        value *= (row.factor ? load(row.factor + i) : splat(1)) * row.row_scale;
    if (steps.column_scale)
        value *= load(row.column_scale + i);
    if (steps.residual)
        value += row.residual_weight * load_some(row.residual + i, lanes);
    if (steps.extra)
        value += load(row.extra + i);
    store_some(row.out + i, value, lanes);
}

// Writes `count` columns of the result, from `left` on.
INLINE void epilogue_columns(const Dense *dense, Activated from, int left, int count,
                             EpilogueSteps steps) {
    const Dense op = *dense;
    for (int at = from.top; at < from.top + from.count; at++) {
        const EpilogueRow row = {.values = from.rows[at - from.top] + left,
                                 .factor = steps.row_factors && op.factor.matrix.data
                                               ? rows_at(&op.factor, at) + left
                                               : NULL,
                                 .column_scale = steps.column_scale ? op.column_scale + left : NULL,
                                 .residual = steps.residual ? matrix_row(op.residual, at) : NULL,
                                 .extra = steps.extra ? rows_at(&op.extra, at) + left : NULL,
                                 .row_scale = steps.row_factors ? scale_at(op.row_scale, at) : 1,
                                 .residual_weight = op.residual_weight,
                                 .out = rows_at(&op.out, at) + left};
        int i = 0;
        for (; i + 2 * LANES <= count; i += 2 * LANES) {
            epilogue_vector(row, i, LANES, steps);
            epilogue_vector(row, i + LANES, LANES, steps);
        }
        for (; i < count; i += LANES)
            epilogue_vector(row, i, count - i, steps);
    }
}

// A residual of half the width is added to each half in turn.
static void epilogue(const Dense *op, Activated from) {
    const bool residual = op->residual.data != NULL, scaled = op->column_scale != NULL;
    const bool extra = op->extra.matrix.data != NULL;
    const int columns = op->out.matrix.columns, count = residual ? op->residual.columns : columns;
    for (int left = 0; left < columns; left += count)
        if (op->factor.matrix.data || op->row_scale.data || (extra && !(scaled && residual)))
            epilogue_columns(op, from, left, count,
                             (EpilogueSteps){.column_scale = scaled,
                                             .residual = residual,
                                             .extra = extra,
                                             .row_factors = true});
        else if (extra)
            epilogue_columns(
                op, from, left, count,
                (EpilogueSteps){.column_scale = true, .residual = true, .extra = true});
        else if (scaled && residual)
            epilogue_columns(op, from, left, count,
                             (EpilogueSteps){.column_scale = true, .residual = true});
        else if (scaled)
            epilogue_columns(op, from, left, count, (EpilogueSteps){.column_scale = true});
        else if (residual)
            epilogue_columns(op, from, left, count, (EpilogueSteps){.residual = true});
        else
            epilogue_columns(op, from, left, count, (EpilogueSteps){0});
}

// Whether the result can be its own strip, which saves a copy.
static bool needs_no_epilogue(const Dense *op) {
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
               direct = needs_no_epilogue(op);
    const int step =
        deep ? MOST_STRIP_ROWS
             : CLAMP(STRIP_FLOATS / stride / TILE_ROWS * TILE_ROWS, TILE_ROWS, MOST_STRIP_ROWS);
    PoolMark mark = stream_mark(stream);
    float *buffer =
        direct ? NULL
               : stream_device(stream, NULL, (size_t)MIN(step, rows) * stride, sizeof *buffer);
    for (int top = 0; !stream->failed && top < rows; top += step) {
        int count = MIN(step, rows - top);
        Matrix strip =
            direct ? matrix_rows(op->out.matrix, top, count)
                   : (Matrix){.data = buffer, .rows = count, .columns = columns, .stride = stride};
        StripAddends addends;
        find_addends(op, top, strip, &addends);
        if (op->weights.inputs > 0 || addends.count != 1 ||
            op->activation.kind != ACTIVATION_NONE) {
            fill_strip(op, top, strip, &addends);
            cpu_activate(&op->activation, strip.data, (size_t)count * stride);
            list_rows(rows_of(strip), 0, direct ? 0 : count, addends.rows[0]);
        }
        if (!direct)
            epilogue(op, (Activated){.rows = addends.rows[0], .top = top, .count = count});
    }
    stream_rewind(stream, mark);
}
