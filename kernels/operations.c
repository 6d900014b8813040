// What all backends share in running an operation: checking its operands, and counting its work.
#include "kernels/operations.h"

#include "base/util.h"
#include "kernels/stream.h"

#include <assert.h>

// Whether there is anything to do; if so, counts `each` multiply-adds for each value of `out`.
static bool begin_work(Stream *stream, Matrix out, double each) {
    if (stream->failed || out.rows == 0 || out.columns == 0)
        return false;
    stream->multiply_adds += each * out.rows * out.columns;
    return true;
}

static bool absent_or_of_width(Matrix matrix, int columns) {
    return !matrix.data || matrix.columns == columns;
}

// The mean number of weights in a column that are not known to be zero.
static double dense_depth(const Dense *dense) {
    const Weights weights = dense->weights;
    double steps = weights.lower ? MIN(weights.inputs, weights.outputs) : 0;
    return weights.lower ? steps * (weights.inputs - (steps - 1) / 2) / weights.outputs
                         : weights.inputs;
}

static bool begin_dense(Stream *stream, const Dense *dense) {
    if (!begin_work(stream, matrix_rows(dense->out.matrix, 0, dense_rows(dense)),
                    dense_depth(dense)))
        return false;
    const int columns = dense->out.matrix.columns;
    assert(dense->weights.inputs <= dense->in.columns);
    assert(dense->weights.inputs == 0 || dense->weights.outputs == columns);
    assert(dense->addends[0].matrix.data || !dense->addends[1].matrix.data);
    assert(dense->activation.kind < ACTIVATION_COUNT);
    assert(absent_or_of_width(dense->row_scale, 1));
    assert(absent_or_of_width(dense->residual, columns) || 2 * dense->residual.columns == columns);
    return true;
}

void run_dense(Stream *stream, const Dense *dense) {
    if (begin_dense(stream, dense))
        stream->backend->run.dense(stream, dense);
}

void run_copy(Stream *stream, IndexedRows from, Matrix to) {
    run_dense(stream, &(Dense){.addends = {from}, .out = rows_of(to)});
}

static bool begin_lookup(Stream *stream, const Lookup *lookup) {
    if (!begin_work(stream, lookup->out, TABLE_TERMS - 1))
        return false;
    assert(lookup->tables && lookup->x.columns == 1);
    assert(absent_or_of_width(lookup->gate_scale, 1));
    return true;
}

void run_lookup(Stream *stream, const Lookup *lookup) {
    if (begin_lookup(stream, lookup))
        stream->backend->run.lookup(stream, lookup);
}

static bool begin_segment_sum(Stream *stream, const SegmentSum *sum) {
    if (!begin_work(stream, sum->out, (double)sum->weights.rows / MAX(sum->out.rows, 1)))
        return false;
    const int moments = sum->weights.columns;
    assert(moments == 1 || moments == 3 || moments == 4);
    assert(sum->out.rows == sum->segments.count);
    assert(sum->out.columns == moments * sum->values.matrix.columns);
    assert(absent_or_of_width(sum->row_scale, 1) && absent_or_of_width(sum->segment_scale, 1));
    assert((sum->dense != NULL) + (sum->lookup != NULL) + (sum->factor.data != NULL) <= 1);
    return true;
}

void run_segment_sum(Stream *stream, const SegmentSum *sum) {
    PoolMark mark = stream_mark(stream);
    SegmentSum op = *sum; // backends take the width from `values`, whatever stands in for them
    if (op.dense) {
        op.values = rows_of(op.dense->out.matrix);
        begin_dense(stream, op.dense);
    } else if (op.lookup) {
        op.values = rows_of(op.lookup->out);
        begin_lookup(stream, op.lookup);
    }
    if (begin_segment_sum(stream, &op))
        stream->backend->run.segment_sum(stream, &op);
    stream_rewind(stream, mark);
}

void run_gram(Stream *stream, const Gram *gram) {
    if (!begin_work(stream, gram->out, gram->moments))
        return;
    assert(gram->moments == 3 || gram->moments == 4);
    const int width = gram->in.columns / gram->moments;
    assert(gram->in.columns == gram->moments * width && gram->axes <= width);
    assert(gram->out.rows == gram->in.rows);
    assert(gram->out.columns == gram_offset(width, gram->axes - 1, gram->upper) + width);
    stream->backend->run.gram(stream, gram);
}

void run_normalize(Stream *stream, const Normalize *normalize) {
    if (!begin_work(stream, normalize->in, 1))
        return;
    assert(!normalize->gain || normalize->bias);
    assert(normalize->out.rows == normalize->in.rows);
    assert(normalize->out.columns == (normalize->gain ? normalize->in.columns : 1));
    stream->backend->run.normalize(stream, normalize);
}

// The count takes the segments to be of one length, so it is a little low.
void run_attention(Stream *stream, const Attention *op) {
    double keys = (double)op->keys.rows / MAX(op->segments.count, 1);
    double depth = (double)op->keys.columns / MAX(op->values.columns, 1);
    if (!begin_work(stream, op->out, keys * (1 + depth)))
        return;
    assert(op->queries.columns == op->heads * op->keys.columns);
    assert(op->out.columns == op->heads * op->values.columns);
    assert(op->out.rows == (op->one_query ? op->segments.count : op->keys.rows));
    assert(op->switches.columns == 1 && absent_or_of_width(op->directions, 3));
    assert(op->one_query ? !op->directions.data : op->owner != NULL);
    assert(absent_or_of_width(op->query_scales, 1) && absent_or_of_width(op->key_scales, 1) &&
           absent_or_of_width(op->value_scales, 1));
    assert(!op->occupancies.data || (op->smooth && op->occupancies.stride == 1));
    stream->backend->run.attention(stream, op);
}

void run_pairs(Stream *stream, const Pairs *pairs) {
    if (stream->failed || pairs->dots.rows == 0)
        return;
    assert(pairs->vectors.columns == 3 && pairs->switches.columns == 1);
    assert(pairs->dots.stride == 1 && pairs->weighted_dots.stride == 1 &&
           pairs->both_switches.stride == 1);
    stream->backend->run.pairs(stream, pairs);
}

void run_choose_edges(Stream *stream, const NeighborSearch *search) {
    if (stream->failed)
        return;
    assert(search->rule.slots < MAX_SLOTS);
    stream->backend->run.choose_edges(stream, search);
}

void run_write_edges(Stream *stream, const NeighborSearch *search) {
    if (stream->failed || search->geometry.rows == 0)
        return;
    assert(search->geometry.columns == EDGE_COLUMNS && search->rule.normalizers);
    stream->backend->run.write_edges(stream, search);
}
