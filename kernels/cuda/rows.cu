// Operations that make one pass over their rows. Neighbouring threads take neighbouring columns.
#include "kernels/cuda/values.cuh"

static __global__ void lookup_kernel(Lookup op, size_t elements) {
    FOR_EACH_THREAD(element, elements) {
        int row = (int)(element / op.out.columns), column = (int)(element % op.out.columns);
        matrix_row(op.out, row)[column] = lookup_value(&op, row, column);
    }
}

void cuda_lookup(Stream *stream, const Lookup *op) {
    launch(stream, lookup_kernel, *op, (size_t)op->out.rows * op->out.columns);
}

// The three places that a segment sum can take its values from.
struct StoredValues {
    IndexedRows rows;
    __device__ float at(int row, int column) const {
        return rows_at(&rows, row)[column];
    }
};

struct DenseValues {
    Dense dense;
    const float *product;
    __device__ float at(int row, int column) const {
        size_t element = (size_t)row * dense.out.matrix.columns + column;
        return dense_value(&dense, row, column, product ? product[element] : 0);
    }
};

struct LookupValues {
    Lookup lookup;
    __device__ float at(int row, int column) const {
        return lookup_value(&lookup, row, column);
    }
};

template <typename Source> struct SumArguments {
    SegmentSum sum;
    Source source;
};

// Each thread sums one column of one segment, in order, so there are no atomic additions.
template <typename Source>
static __global__ void segment_sum_kernel(SumArguments<Source> arguments, size_t elements) {
    const SegmentSum &op = arguments.sum;
    const int columns = op.values.matrix.columns, moments = op.weights.columns;
    FOR_EACH_THREAD(element, elements) {
        int segment = (int)(element / columns), column = (int)(element % columns);
        float sums[MAX_MOMENTS] = {0};
        int end = segment_end(op.segments, segment);
        for (int row = segment_start(op.segments, segment); row < end; row++) {
            float value = arguments.source.at(row, column);
            if (op.factor.data)
                value *= matrix_row(op.factor, row)[column];
            if (op.row_scale.data)
                value *= *matrix_row(op.row_scale, row);
            for (int moment = 0; moment < MAX_MOMENTS; moment++)
                if (moment < moments)
                    sums[moment] += matrix_row(op.weights, row)[moment] * value;
        }
        float scale = op.scale * scale_at(op.segment_scale, segment);
        for (int moment = 0; moment < MAX_MOMENTS; moment++)
            if (moment < moments)
                matrix_row(op.out, segment)[moment * columns + column] = sums[moment] * scale;
    }
}

template <typename Source>
static void sum_from(Stream *stream, const SegmentSum *op, Source source) {
    launch(stream, segment_sum_kernel<Source>, SumArguments<Source>{*op, source},
           (size_t)op->segments.count * op->values.matrix.columns);
}

void cuda_segment_sum(Stream *stream, const SegmentSum *op) {
    if (op->dense)
        sum_from(stream, op,
                 DenseValues{*op->dense, cuda_product(stream, op->dense, op->dense->in)});
    else if (op->lookup)
        sum_from(stream, op, LookupValues{*op->lookup});
    else
        sum_from(stream, op, StoredValues{op->values});
}

static __global__ void gram_kernel(Gram op, size_t elements) {
    const int width = op.in.columns / op.moments;
    FOR_EACH_THREAD(element, elements) {
        int row = (int)(element / width), column = (int)(element % width);
        const float *in = matrix_row(op.in, row);
        for (int axis = 0; axis < op.axes && (!op.upper || axis <= column); axis++) {
            float sum = 0;
            for (int moment = 0; moment < op.moments; moment++)
                sum += in[moment * width + axis] * in[moment * width + column];
            matrix_row(op.out, row)[gram_offset(width, axis, op.upper) + column] = sum * op.scale;
        }
    }
}

void cuda_gram(Stream *stream, const Gram *op) {
    launch(stream, gram_kernel, *op, (size_t)op->in.rows * (op->in.columns / op->moments));
}

static __global__ void normalize_kernel(Normalize op, size_t rows) {
    const int columns = op.in.columns, lane = (int)threadIdx.x;
    FOR_EACH_WARP(row, rows) {
        const float *in = matrix_row(op.in, (int)row);
        float mean = 0, squares = 0;
        for (int i = lane; op.gain && i < columns; i += WARP)
            mean += in[i];
        if (op.gain)
            mean = warp_sum(mean) / (float)columns;
        for (int i = lane; i < columns; i += WARP)
            squares += (in[i] - mean) * (in[i] - mean);
        squares = warp_sum(squares);
        float length = sqrtf(op.gain ? squares / (float)columns + op.epsilon : squares);
        float scale = 1 / (!op.gain && length < op.epsilon ? op.epsilon : length);
        for (int i = lane; i < op.out.columns; i += WARP)
            matrix_row(op.out, (int)row)[i] =
                op.gain ? (in[i] - mean) * scale * op.gain[i] + op.bias[i] : scale;
    }
}

void cuda_normalize(Stream *stream, const Normalize *op) {
    launch_warps(stream, normalize_kernel, *op, op->in.rows);
}
