// The dense operation: cuBLAS multiplies, and one kernel, the epilogue, does all the rest.
#include "kernels/cuda/values.cuh"

// cuBLAS picks kernels by shape, and some fail on millions of rows or on 2^31 elements.
enum { TILE_ROWS = 1 << 18, TILE_ELEMENTS = 1 << 28 };

static int tile_rows(const Dense *op) {
    return CLAMP(TILE_ELEMENTS / MAX(op->out.matrix.columns, op->in.stride), 1, TILE_ROWS);
}

// cuBLAS is column-major, so it computes the transposed product.
const float *cuda_product(Stream *stream, const Dense *op, Matrix in) {
    const Weights weights = op->weights;
    const float one = 1, zero = 0;
    if (weights.inputs == 0)
        return NULL;
    float *product = static_cast<float *>(
        stream_device(stream, NULL, (size_t)in.rows * weights.outputs, sizeof(float)));
    for (int top = 0, count = 0; top < in.rows && !stream->failed; top += count) {
        count = MIN(tile_rows(op), in.rows - top);
        cublas_check(stream,
                     cublasSgemm(cuda_state(stream)->blas, CUBLAS_OP_N, CUBLAS_OP_N,
                                 weights.outputs, count, weights.inputs, &one, weights.data,
                                 weights.outputs, matrix_row(in, top), in.stride, &zero,
                                 product + (size_t)top * weights.outputs, weights.outputs),
                     "a matrix product");
    }
    return product;
}

struct EpilogueArguments {
    Dense dense;
    const float *product;
    int top; // the first row
};

static __global__ void epilogue_kernel(EpilogueArguments tile, size_t elements) {
    const Dense *op = &tile.dense;
    const unsigned columns = op->out.matrix.columns;
    FOR_EACH_THREAD(element, elements) {
        int row = tile.top + (int)((unsigned)element / columns);
        int column = (int)((unsigned)element % columns);
        rows_at(&op->out, row)[column] =
            dense_value(op, row, column, tile.product ? tile.product[element] : 0);
    }
}

void cuda_dense(Stream *stream, const Dense *op) {
    for (int top = 0, count = 0; top < dense_rows(op) && !stream->failed; top += count) {
        PoolMark mark = stream_mark(stream);
        count = MIN(tile_rows(op), dense_rows(op) - top);
        EpilogueArguments tile = {*op, cuda_product(stream, op, matrix_rows(op->in, top, count)),
                                  top};
        launch(stream, epilogue_kernel, tile, (size_t)count * op->out.matrix.columns);
        stream_rewind(stream, mark);
    }
}
