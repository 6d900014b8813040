// Operations that make one pass over their rows.
#include "kernels/cpu/kernels.h"

void cpu_lookup(Lane *lane, const Lookup *lookup) {
    enum { AHEAD = 32 }; // finding the pieces first lets those steps overlap
    const Lookup op = *lookup;
    const int columns = op.out.columns;
    const size_t stride = ROUND_UP(columns, 8);
    (void)lane;
    for (int top = 0; top < op.out.rows; top += AHEAD) {
        const float *pieces[AHEAD];
        float arguments[AHEAD];
        int count = MIN(AHEAD, op.out.rows - top);
        for (int i = 0; i < count; i++)
            pieces[i] = table_find(&op.tables[op.key ? op.key[top + i] : 0],
                                   *matrix_row(op.x, top + i), &arguments[i]);
        for (int i = 0; i < count; i++) {
            const float *terms = pieces[i];
            const float *gate = op.gate.matrix.data ? rows_at(&op.gate, top + i) : NULL;
            Vector gate_scale = splat(op.gate_scale.data ? *matrix_row(op.gate_scale, top + i) : 1);
            Vector t = splat(arguments[i]);
            float *out = matrix_row(op.out, top + i);
            for (int column = 0; column < columns; column += LANES) {
                Vector value = load(terms + column);
                UNROLL
                for (int term = 1; term < TABLE_TERMS; term++)
                    value = value * t + load(terms + term * stride + column);
                if (gate)
                    value += value * (load(gate + column) * gate_scale);
                store_some(out + column, value, columns - column);
            }
        }
    }
}

enum { SUM_VECTORS = LANES == 16 ? 4 : 3, SUM_STEP = 64 };

typedef struct {
    const float *values, *factor;
    float weights[MAX_MOMENTS];
} Term;

// Adds some terms to `vectors` vectors of each moment's sum, from `column` on.
INLINE void add_terms(const Term *terms, int count, int column, Matrix sums, int moments,
                      int vectors, bool with_factor) {
    Vector totals[MAX_MOMENTS][SUM_VECTORS] = {0};
    for (const Term *term = terms; term < terms + count; term++) {
        Vector values[SUM_VECTORS];
        UNROLL
        for (size_t v = 0; v < (size_t)vectors; v++) {
            values[v] = load(term->values + column + v * LANES);
            if (with_factor)
                values[v] *= load(term->factor + column + v * LANES);
        }
        UNROLL
        for (int moment = 0; moment < moments; moment++) {
            UNROLL
            for (int v = 0; v < vectors; v++)
                totals[moment][v] += term->weights[moment] * values[v];
        }
    }
    UNROLL
    for (int moment = 0; moment < moments; moment++) {
        UNROLL
        for (size_t v = 0; v < (size_t)vectors; v++) {
            float *sum = matrix_row(sums, moment) + column + v * LANES;
            store(sum, load(sum) + totals[moment][v]);
        }
    }
}

INLINE void sum_segment(const SegmentSum *op, int segment, Matrix sums, int moments,
                        bool with_factor) {
    int end = op->segments.first[segment + 1] - op->segments.base;
    memset(sums.data, 0, (size_t)moments * sums.stride * sizeof(float));
    for (int top = op->segments.first[segment] - op->segments.base; top < end; top += SUM_STEP) {
        Term terms[SUM_STEP];
        int count = MIN(SUM_STEP, end - top);
        for (int i = 0; i < count; i++) {
            float scale = op->row_scale.data ? *matrix_row(op->row_scale, top + i) : 1;
            terms[i].values = rows_at(&op->values, top + i);
            terms[i].factor = with_factor ? matrix_row(op->factor, top + i) : NULL;
            UNROLL
            for (int moment = 0; moment < moments; moment++)
                terms[i].weights[moment] = matrix_row(op->weights, top + i)[moment] * scale;
        }
        int column = 0;
        for (; column + SUM_VECTORS * LANES <= sums.stride; column += SUM_VECTORS * LANES)
            add_terms(terms, count, column, sums, moments, SUM_VECTORS, with_factor);
        for (; column + 2 * LANES <= sums.stride; column += 2 * LANES)
            add_terms(terms, count, column, sums, moments, 2, with_factor);
        if (column < sums.stride)
            add_terms(terms, count, column, sums, moments, 1, with_factor);
    }
}

void cpu_segment_sum(Lane *lane, const SegmentSum *sum) {
    const SegmentSum op = *sum;
    const int moments = op.weights.columns, columns = op.values.matrix.columns;
    StoreMark mark = lane_mark(lane);
    Matrix sums = {NULL, moments, columns, ROUND_UP(columns, LANES)};
    sums.data = lane_host(lane, NULL, (size_t)moments * sums.stride, sizeof(float));
    for (int segment = 0; sums.data && segment < op.segments.count; segment++) {
        if (op.factor.data && moments == 1)
            sum_segment(&op, segment, sums, 1, true);
        else if (op.factor.data)
            sum_segment(&op, segment, sums, MIN(moments, MAX_MOMENTS), true);
        else if (moments == 1)
            sum_segment(&op, segment, sums, 1, false);
        else if (moments == 3)
            sum_segment(&op, segment, sums, 3, false);
        else
            sum_segment(&op, segment, sums, 4, false);
        float scale =
            op.scale * (op.segment_scale.data ? *matrix_row(op.segment_scale, segment) : 1);
        float *out = matrix_row(op.out, segment);
        for (int moment = 0; moment < moments; moment++, out += columns)
            for (int i = 0; i < columns; i += LANES)
                store_some(out + i, load(matrix_row(sums, moment) + i) * scale, columns - i);
    }
    lane_rewind(lane, mark);
}

INLINE void gram_rows(const Gram *gram, int moments) {
    const Gram op = *gram;
    const size_t width = op.in.columns / moments;
    for (int row = 0; row < op.in.rows; row++) {
        const float *in = matrix_row(op.in, row);
        float *out = matrix_row(op.out, row);
        for (int axis = 0; axis < op.axes; axis++, out += width) {
            Vector scales[MAX_MOMENTS];
            UNROLL
            for (int moment = 0; moment < moments; moment++)
                scales[moment] = splat(in[moment * width + axis] * op.scale);
            for (size_t i = 0; i < width; i += LANES) {
                Vector sum = scales[0] * load(in + i);
                UNROLL
                for (int moment = 1; moment < moments; moment++)
                    sum += scales[moment] * load(in + moment * width + i);
                store_some(out + i, sum, (int)(width - i));
            }
        }
    }
}

void cpu_gram(Lane *lane, const Gram *op) {
    (void)lane;
    if (op->moments == 3)
        gram_rows(op, 3);
    else
        gram_rows(op, 4);
}

// The sum of the values less `centre`, or of their squares.
INLINE float row_sum(const float *values, int count, float centre, bool squares) {
    Vector sum = splat(0);
    for (int i = 0; i < count; i += LANES) {
        Vector value = load(values + i) - centre;
        if (count - i < LANES)
            value = masked(first_lanes(count - i), value);
        sum += squares ? value * value : value;
    }
    return lane_sum(sum);
}

void cpu_normalize(Lane *lane, const Normalize *normalize) {
    enum { AHEAD = 8 }; // the sums of several rows overlap
    const Normalize op = *normalize;
    const int columns = op.in.columns;
    (void)lane;
    for (int top = 0; top < op.in.rows; top += AHEAD) {
        float means[AHEAD] = {0}, scales[AHEAD];
        int count = MIN(AHEAD, op.in.rows - top);
        for (int i = 0; op.gain && i < count; i++)
            means[i] = row_sum(matrix_row(op.in, top + i), columns, 0, false) / (float)columns;
        for (int i = 0; i < count; i++) {
            float squares = row_sum(matrix_row(op.in, top + i), columns, means[i], true);
            float length = sqrtf(op.gain ? squares / (float)columns + op.epsilon : squares);
            scales[i] = 1 / (!op.gain && length < op.epsilon ? op.epsilon : length);
        }
        for (int i = 0; i < count; i++) {
            const float *in = matrix_row(op.in, top + i);
            float *out = matrix_row(op.out, top + i);
            for (int column = 0; column < columns; column += LANES) {
                Vector value = (load(in + column) - means[i]) * scales[i];
                if (op.gain)
                    value = value * load(op.gain + column) + load(op.bias + column);
                store_some(out + column, value, columns - column);
            }
        }
    }
}
