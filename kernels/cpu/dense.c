// The dense operation, as passes over a strip of rows that stays in the cache.
#include "kernels/cpu/kernels.h"

enum {
    STRIP_FLOATS = 3072,  // for narrow products, whose strip stays in the first-level cache
    SMALL_WEIGHTS = 8192, // floats
    DEEP_STRIP_ROWS = 96, // for large weights, which are then read less often
    DEPTH_STEP = 4096 / PANEL,
};

INLINE Vector silu(Vector x) {
    return x / (1 + vector_exp(-x));
}

INLINE Vector activate_vector(const Activation *activation, ActivationKind kind, Vector x) {
    switch (kind) {
    case ACTIVATION_TANH: return vector_tanh(x);
    case ACTIVATION_RELU: return at_least(x, splat(0));
    case ACTIVATION_RELU6: return at_most(at_least(x, splat(0)), splat(6));
    case ACTIVATION_GELU:
        return x / (1 + vector_exp(-x * ((float)GELU_LINEAR + (float)GELU_CUBIC * x * x)));
    case ACTIVATION_SIGMOID: return 1 / (1 + vector_exp(-x));
    case ACTIVATION_SILU: return silu(x);
    default: { // ACTIVATION_SILUT
        Vector excess = x - (float)activation->threshold;
        return choose(excess >= 0,
                      vector_tanh((float)activation->slope * excess) + (float)activation->offset,
                      silu(x));
    }
    }
}

// Works on several vectors at once, since each is one long chain of dependent steps.
enum { GROUP = 4 };

INLINE void activate_group(const Activation *activation, ActivationKind kind, float *values) {
    Vector group[GROUP];
    UNROLL
    for (size_t i = 0; i < GROUP; i++)
        group[i] = activate_vector(activation, kind, load(values + i * LANES));
    UNROLL
    for (size_t i = 0; i < GROUP; i++)
        store(values + i * LANES, group[i]);
}

INLINE void activate_all(const Activation *activation, ActivationKind kind, float *values,
                         const float *end) {
    const Vector threshold = splat((float)activation->threshold);
    for (; values < end; values += (size_t)GROUP * LANES) {
        Mask beyond = {0};
        UNROLL
        for (size_t i = 0; i < GROUP; i++)
            beyond |= load(values + i * LANES) >= threshold;
        if (kind == ACTIVATION_SILUT && !any_lane(beyond))
            activate_group(activation, ACTIVATION_SILU, values);
        else
            activate_group(activation, kind, values);
    }
}

static void activate_strip(const Activation *activation, float *values, size_t count) {
    const float *end = values + count;
    switch (activation->kind) {
    case ACTIVATION_NONE: break;
    case ACTIVATION_TANH: activate_all(activation, ACTIVATION_TANH, values, end); break;
    case ACTIVATION_RELU: activate_all(activation, ACTIVATION_RELU, values, end); break;
    case ACTIVATION_RELU6: activate_all(activation, ACTIVATION_RELU6, values, end); break;
    case ACTIVATION_GELU: activate_all(activation, ACTIVATION_GELU, values, end); break;
    case ACTIVATION_SIGMOID: activate_all(activation, ACTIVATION_SIGMOID, values, end); break;
    case ACTIVATION_SILU: activate_all(activation, ACTIVATION_SILU, values, end); break;
    case ACTIVATION_SILUT: activate_all(activation, ACTIVATION_SILUT, values, end); break;
    default:
        for (; values < end; values++)
            *values = (float)activate(activation, *values);
    }
}

// Starts the strip with the bias and the addends. Says whether there were any.
static bool start_strip(const Dense *op, int top, Matrix strip) {
    const Rows first = op->addends[0], second = op->addends[1];
    const float *bias = op->bias;
    if (!bias && !first.matrix.data)
        return false;
    for (int row = 0; row < strip.rows; row++) {
        float *out = matrix_row(strip, row);
        const float *a = first.matrix.data ? rows_at(&first, top + row) : bias;
        const float *b = second.matrix.data ? rows_at(&second, top + row) : NULL;
        if (b)
            for (int i = 0; i < strip.stride; i += LANES)
                store(out + i, load(a + i) + load(b + i));
        else
            for (int i = 0; i < strip.stride; i += LANES)
                store(out + i, load(a + i));
        for (int i = 0; bias && first.matrix.data && i < strip.stride; i += LANES)
            store(out + i, load(out + i) + load(bias + i));
    }
    return true;
}

static void multiply(const Dense *op, int top, Matrix strip, bool add) {
    int inputs = op->weights.inputs;
    int step = DIVIDE_UP(inputs, DIVIDE_UP(inputs, DEPTH_STEP));
    for (int done = 0; done < inputs; done += step)
        cpu_product(&(Product){.a = matrix_row(op->in, top) + done,
                               .a_stride = op->in.stride,
                               .b = op->weights.data + (size_t)done * PANEL,
                               .b_stride = PANEL,
                               .panel_stride = (size_t)inputs * PANEL,
                               .c = strip.data,
                               .c_stride = strip.stride,
                               .rows = strip.rows,
                               .columns = strip.columns,
                               .depth = MIN(step, inputs - done),
                               .add = add || done > 0});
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
                value += op.residual_weight * load(residual + i);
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

void cpu_dense(Lane *lane, const Dense *op) {
    int rows = dense_rows(op);
    int columns = op->out.matrix.columns;
    int stride = ROUND_UP(columns, LANES);
    int step = (size_t)op->weights.inputs * stride > SMALL_WEIGHTS
                   ? DEEP_STRIP_ROWS
                   : MAX(STRIP_FLOATS / stride / 6, 1) * 6;
    step = MIN(step, rows);
    size_t slack = (size_t)GROUP * LANES;
    StoreMark mark = lane_mark(lane);
    float *values = lane_host(lane, NULL, (size_t)step * stride + slack, sizeof *values);
    for (int top = 0; values && top < rows; top += step) {
        Matrix strip = {values, MIN(step, rows - top), columns, stride};
        size_t count = (size_t)strip.rows * stride;
        bool started = start_strip(op, top, strip);
        if (op->weights.inputs > 0)
            multiply(op, top, strip, started);
        else if (!started)
            memset(values, 0, count * sizeof *values);
        activate_strip(&op->activation, values, count);
        finish_strip(op, top, strip);
    }
    lane_rewind(lane, mark);
}
