// Times the networks' matrix products on one core: our kernel beside three libraries.
#include "base/machine.h"
#include "base/util.h"
#include "kernels/stream.h"

#include <cblas.h>
#include <dnnl.h>
#include <libxsmm.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    const char *use;
    int rows, inputs, outputs;
} Shape;

typedef struct {
    Stream *stream;
    Matrix in, weights, out;
    Weights packed;
    libxsmm_smmfunction kernel;
} Operands;

static void ours(const Operands *op) {
    run_dense(op->stream, &(Dense){.in = op->in, .weights = op->packed, .out = rows_of(op->out)});
}

static void openblas(const Operands *op) {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, op->in.rows, op->out.columns,
                op->in.columns, 1, op->in.data, op->in.stride, op->weights.data, op->weights.stride,
                0, op->out.data, op->out.stride);
}

static void xsmm(const Operands *op) {
    op->kernel(op->weights.data, op->in.data, op->out.data);
}

static void onednn(const Operands *op) {
    dnnl_sgemm('N', 'N', op->in.rows, op->out.columns, op->in.columns, 1, op->in.data,
               op->in.stride, op->weights.data, op->weights.stride, 0, op->out.data,
               op->out.stride);
}

// The best of several rounds, in GFLOP/s.
static double rate(void (*multiply)(const Operands *), const Operands *op) {
    double operations = 2.0 * op->in.rows * op->in.columns * op->out.columns, best = 0;
    int calls = (int)(1e9 / operations) + 1;
    for (int round = 0; round < 10; round++) {
        double start = machine_seconds();
        for (int i = 0; i < calls; i++)
            multiply(op);
        best = fmax(best, calls * operations / (machine_seconds() - start) / 1e9);
    }
    return best;
}

static bool compare(Stream *stream, Shape shape) {
    size_t count = (size_t)shape.inputs * MAX(shape.rows, shape.outputs);
    double *values = stream_host(stream, NULL, count, sizeof *values);
    for (size_t i = 0; values && i < count; i++)
        values[i] = sin((double)i);
    Operands op = {
        .stream = stream,
        .in = stream_upload_matrix(stream, NULL, values, shape.rows, shape.inputs),
        .weights = stream_upload_matrix(stream, NULL, values, shape.inputs, shape.outputs),
        .out = stream_matrix(stream, NULL, shape.rows, shape.outputs),
        .packed = stream_upload_weights(stream, NULL, values, shape.inputs, shape.outputs)};
    const float one = 1, zero = 0;
    op.kernel = libxsmm_smmdispatch(shape.outputs, shape.rows, shape.inputs, &op.weights.stride,
                                    &op.in.stride, &op.out.stride, &one, &zero, NULL, NULL);
    if (stream->failed || !op.kernel)
        return false;
    printf("| %s | %d × %d × %d | %.0f | %.0f | %.0f | %.0f |\n", shape.use, shape.rows,
           shape.inputs, shape.outputs, rate(ours, &op), rate(openblas, &op), rate(xsmm, &op),
           rate(onednn, &op));
    return true;
}

int main(void) {
    static const Shape SHAPES[] = {{"Embedding net", 120, 25, 50},
                                   {"DPA-1 attention logits", 22, 100, 22},
                                   {"DPA-1 attention output", 90, 100, 100},
                                   {"DPA-2 edges", 27, 32, 128},
                                   {"DPA-3 angles", 256, 32, 64},
                                   {"DPA-3 edges", 90, 64, 128},
                                   {"Fitting net", 96, 1600, 240}};
    Backend backend = cpu_backend(cpu_best_level());
    Stream stream;
    stream_init(&stream, &backend, NULL);
    stream_enter(&stream);
    bool ok = true;
    for (int i = 0; ok && i < COUNT_OF(SHAPES); i++)
        ok = compare(&stream, SHAPES[i]);
    stream_close(&stream);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
