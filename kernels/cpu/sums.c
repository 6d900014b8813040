// Table look-ups and segment sums. A sum that takes its values from a table never stores them.
#include "kernels/cpu/kernels.h"

typedef enum { STORED, STORED_WITH_FACTOR, TABLE, GATED_TABLE } TermSource;

enum {
    STEP = 64,        // rows at once
    MOST_VECTORS = 8, // of one moment's sums in registers
};

// Up to STEP rows. Finding all their operands first lets those steps overlap.
typedef struct {
    int count;
    size_t stride;              // of a table's coefficients
    const float *values[STEP];  // or the coefficients
    const float *factors[STEP]; // or the gates
    float arguments[STEP], gate_scales[STEP];
    float weights[STEP][MAX_MOMENTS];
} Terms;

static void find_pieces(const Lookup *lookup, int top, Terms *restrict terms) {
    const Lookup op = *lookup;
    const int count = terms->count;
    terms->stride = table_stride(op.out.columns);
    for (int i = 0; i < count; i++)
        terms->values[i] = table_find(&op.tables[op.key ? op.key[top + i] : 0],
                                      *matrix_row(op.x, top + i), &terms->arguments[i]);
    for (int i = 0; op.gate.matrix.data && i < count; i++) {
        terms->factors[i] = rows_at(&op.gate, top + i);
        terms->gate_scales[i] = scale_at(op.gate_scale, top + i);
    }
}

INLINE Vector term_value(const Terms *terms, int i, size_t column, size_t vector,
                         TermSource source) {
    const float *values = terms->values[i] + column + vector * LANES;
    const bool has_factor = source == STORED_WITH_FACTOR || source == GATED_TABLE;
    const float *factor = has_factor ? terms->factors[i] + column + vector * LANES : NULL;
    Vector value = load(values);
    if (source == STORED || source == STORED_WITH_FACTOR)
        return source == STORED ? value : value * load(factor);
    UNROLL
    for (size_t term = 1; term < TABLE_TERMS; term++)
        value = value * terms->arguments[i] + load(values + term * terms->stride);
    if (source == GATED_TABLE)
        value += value * (load(factor) * terms->gate_scales[i]);
    return value;
}

void cpu_lookup(Stream *stream, const Lookup *op) {
    const Matrix out = op->out;
    const bool gated = op->gate.matrix.data != NULL;
    (void)stream;
    for (int top = 0; top < out.rows; top += STEP) {
        Terms terms;
        terms.count = MIN(STEP, out.rows - top);
        find_pieces(op, top, &terms);
        for (int i = 0; i < terms.count; i++)
            for (int column = 0; column < out.columns; column += LANES)
                store_some(matrix_row(out, top + i) + column,
                           gated ? term_value(&terms, i, column, 0, GATED_TABLE)
                                 : term_value(&terms, i, column, 0, TABLE),
                           out.columns - column);
    }
}

// A segment's sums, one after the other.
typedef struct {
    float *data;
    int columns;
    float scale;
    bool started; // otherwise they hold nothing yet
} Sums;

// Adds the terms to `vectors` vectors of each moment's sum, from `column` on.
INLINE void add_terms(const Terms *terms, Sums sums, size_t column, int moments, int vectors,
                      TermSource source) {
    Vector totals[MAX_MOMENTS][MOST_VECTORS] = {0};
    for (int i = 0; i < terms->count; i++) {
        UNROLL
        for (size_t v = 0; v < (size_t)vectors; v++) {
            Vector value = term_value(terms, i, column, v, source);
            UNROLL
            for (int moment = 0; moment < moments; moment++)
                totals[moment][v] += terms->weights[i][moment] * value;
        }
    }
    UNROLL
    for (size_t moment = 0; moment < (size_t)moments; moment++) {
        UNROLL
        for (size_t v = 0; v < (size_t)vectors; v++) {
            float *sum = sums.data + moment * sums.columns + column + v * LANES;
            int left = v + 1 < (size_t)vectors ? LANES : sums.columns - (int)(column + v * LANES);
            Vector before = sums.started ? load_some(sum, left) : splat(0);
            store_some(sum, before + totals[moment][v] * sums.scale, left);
        }
    }
}

// Takes as many columns at once as there are registers for their sums.
INLINE void add_all_columns(const Terms *terms, Sums sums, int moments, TermSource source) {
    const int most = moments == 1 ? MOST_VECTORS : LANES == 16 ? 4 : moments == 3 ? 3 : 2;
    const size_t vectors = DIVIDE_UP(sums.columns, LANES);
    size_t done = 0;
    for (; done + most <= vectors; done += most)
        add_terms(terms, sums, done * LANES, moments, most, source);
    UNROLL
    for (int part = MOST_VECTORS / 2; part > 0; part /= 2)
        if (part < most && done + part <= vectors) {
            add_terms(terms, sums, done * LANES, moments, part, source);
            done += part;
        }
}

INLINE void find_terms(const SegmentSum *op, int top, Terms *restrict terms, int moments,
                       TermSource source) {
    const int count = terms->count;
    if (source == TABLE || source == GATED_TABLE)
        find_pieces(op->lookup, top, terms);
    for (int i = 0; i < count; i++) {
        if (source == STORED || source == STORED_WITH_FACTOR)
            terms->values[i] = rows_at(&op->values, top + i);
        if (source == STORED_WITH_FACTOR)
            terms->factors[i] = matrix_row(op->factor, top + i);
        float scale = scale_at(op->row_scale, top + i);
        UNROLL
        for (int moment = 0; moment < moments; moment++)
            terms->weights[i][moment] = matrix_row(op->weights, top + i)[moment] * scale;
    }
}

INLINE void sum_segments(const SegmentSum *sum, int moments, TermSource source) {
    const SegmentSum op = *sum; // a copy, which stores cannot alias
    for (int segment = 0; segment < op.segments.count; segment++) {
        const int end = segment_end(op.segments, segment);
        Sums sums = {.data = matrix_row(op.out, segment),
                     .columns = op.values.matrix.columns,
                     .scale = op.scale * scale_at(op.segment_scale, segment)};
        for (int top = segment_start(op.segments, segment); top < end || !sums.started;
             top += STEP, sums.started = true) {
            Terms terms;
            terms.count = MIN(STEP, end - top);
            find_terms(&op, top, &terms, moments, source);
            add_all_columns(&terms, sums, moments, source);
        }
    }
}

// run_segment_sum allows no other number of moments.
INLINE void sum_from(const SegmentSum *op, TermSource source) {
    if (op->weights.columns == 1)
        sum_segments(op, 1, source);
    else if (op->weights.columns == 3)
        sum_segments(op, 3, source);
    else
        sum_segments(op, 4, source);
}

void cpu_segment_sum(Stream *stream, const SegmentSum *sum) {
    SegmentSum op = *sum;
    if (op.dense) {
        Dense dense = *op.dense;
        op.values = rows_of(stream_matrix(stream, NULL, op.weights.rows, op.values.matrix.columns));
        dense.out = op.values;
        cpu_dense(stream, &dense);
    }
    if (stream->failed)
        return;
    if (op.lookup && op.lookup->gate.matrix.data)
        sum_from(&op, GATED_TABLE);
    else if (op.lookup)
        sum_from(&op, TABLE);
    else if (op.factor.data)
        sum_from(&op, STORED_WITH_FACTOR);
    else
        sum_from(&op, STORED);
}
