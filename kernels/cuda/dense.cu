// The dense operation: cuBLAS multiplies, and one kernel does all the rest.
#include "kernels/cuda/launch.cuh"

// cuBLAS picks kernels by shape, and some fail on millions of rows or on 2^31 elements.
enum { TILE_ROWS = 1 << 18, TILE_ELEMENTS = 1 << 28 };

struct Finishing {
    Dense dense;
    const float *product; // NULL without weights
    int top;              // the first row
};

static __global__ void finish_kernel(Finishing tile, size_t elements) {
    const Dense *op = &tile.dense;
    const unsigned columns = op->out.matrix.columns;
    FOR_EACH_THREAD(element, elements) {
        int row = tile.top + (int)((unsigned)element / columns);
        int column = (int)((unsigned)element % columns);
        float value = tile.product ? tile.product[element] : 0;
        if (op->bias)
            value += op->bias[column];
        if (op->addends[0].matrix.data)
            value += rows_at(&op->addends[0], row)[column];
        if (op->addends[1].matrix.data)
            value += rows_at(&op->addends[1], row)[column];
        value = activate(&op->activation, value);
        if (op->factor.matrix.data)
            value *= rows_at(&op->factor, row)[column];
        if (op->column_scale)
            value *= op->column_scale[column];
        if (op->row_scale.data)
            value *= *matrix_row(op->row_scale, row);
        if (op->residual.data) {
            int half = op->residual.columns;
            value += op->residual_weight *
                     matrix_row(op->residual, row)[column < half ? column : column - half];
        }
        rows_at(&op->out, row)[column] = value;
    }
}

// cuBLAS is column-major, so it computes the transposed product.
static void multiply(Lane *lane, Matrix in, Weights weights, float *product) {
    const float one = 1, zero = 0;
    cublas_check(lane,
                 cublasSgemm(static_cast<cublasHandle_t>(lane->blas), CUBLAS_OP_N, CUBLAS_OP_N,
                             weights.outputs, in.rows, weights.inputs, &one, weights.data,
                             weights.outputs, in.data, in.stride, &zero, product, weights.outputs),
                 "a matrix product");
}

void cuda_dense(Lane *lane, const Dense *op) {
    const int rows = dense_rows(op), columns = op->out.matrix.columns;
    const int fitting = TILE_ELEMENTS / MAX(columns, op->in.stride);
    const int step = MIN(rows, CLAMP(fitting, 1, TILE_ROWS));
    StoreMark mark = lane_mark(lane);
    float *product = NULL;
    if (op->weights.inputs > 0)
        product =
            static_cast<float *>(lane_device(lane, NULL, (size_t)step * columns, sizeof(float)));
    for (int top = 0, count = 0; top < rows && !lane->failed; top += count) {
        count = MIN(step, rows - top);
        if (product)
            multiply(lane, matrix_rows(op->in, top, count), op->weights, product);
        launch(lane, finish_kernel, Finishing{*op, product, top}, (size_t)count * columns);
    }
    lane_rewind(lane, mark);
}
