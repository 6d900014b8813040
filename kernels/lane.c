#include "kernels/lane.h"

#include "base/util.h"

void store_init(Store *store, Backend *backend, Budget *host) {
    *store = (Store){.device = {.budget = backend->memory.allocate ? &backend->memory : host,
                                .block_bytes = backend->arena_bytes},
                     .host = {.budget = host, .block_bytes = 64 * KIB},
                     .lock = PTHREAD_MUTEX_INITIALIZER};
}

void store_reset(Store *store, size_t keep_bytes) {
    arena_reset(&store->device, keep_bytes);
    arena_reset(&store->host, keep_bytes);
}

void store_recycle(Store *store, size_t keep_bytes) {
    arena_recycle(&store->device, keep_bytes);
    arena_recycle(&store->host, keep_bytes);
}

void lane_init(Lane *lane, Backend *backend, Budget *host) {
    *lane = (Lane){.backend = backend};
    store_init(&lane->scratch, backend, host);
}

void lane_close(Lane *lane) {
    if (!lane->backend)
        return;
    lane->backend->run.leave(lane);
    store_reset(&lane->scratch, 0);
}

void lane_enter(Lane *lane) {
    lane->failed = false;
    lane->backend->run.enter(lane);
}

static void *allocate(Lane *lane, Store *store, bool on_host, size_t count, size_t size) {
    if (lane->failed)
        return NULL;
    store = store ? store : &lane->scratch;
    pthread_mutex_lock(&store->lock);
    void *result = arena_alloc(on_host ? &store->host : &store->device, count, size, &lane->error);
    pthread_mutex_unlock(&store->lock);
    lane->failed = !result;
    return result;
}

void *lane_device(Lane *lane, Store *store, size_t count, size_t size) {
    return allocate(lane, store, false, count + DIVIDE_UP(READ_SLACK * sizeof(float), size), size);
}

void *lane_host(Lane *lane, Store *store, size_t count, size_t size) {
    return allocate(lane, store, true, count, size);
}

Matrix lane_matrix(Lane *lane, Store *store, int rows, int columns) {
    int stride = columns > 12 ? ROUND_UP(columns, 8) : columns; // keeps wide rows aligned
    return (Matrix){lane_device(lane, store, (size_t)rows * stride, sizeof(float)), rows, columns,
                    stride};
}

void lane_write(Lane *lane, void *device, const void *host, size_t bytes) {
    if (!lane->failed && bytes)
        lane->backend->run.copy_in(lane, device, host, bytes);
}

void *lane_upload(Lane *lane, Store *store, const void *data, size_t count, size_t size) {
    void *copy = lane_device(lane, store, count, size);
    lane_write(lane, copy, data, count * size);
    return copy;
}

// Rounds the values into panels of `panel` columns, the last one padded with zeros.
static void write_panels(Lane *lane, float *to, const double *values, int rows, int columns,
                         int panel) {
    enum { STEP = 16 * 1024 };
    StoreMark mark = lane_mark(lane);
    int step_rows = MAX(1, STEP / panel);
    float *staged = lane_host(lane, NULL, (size_t)step_rows * panel, sizeof(float));
    for (int left = 0; !lane->failed && left < columns; left += panel)
        for (int top = 0; top < rows; top += step_rows) {
            int count = MIN(step_rows, rows - top);
            for (int row = 0; row < count; row++) {
                const double *from = values + (size_t)(top + row) * columns + left;
                for (int i = 0; i < panel; i++)
                    staged[row * panel + i] = left + i < columns ? (float)from[i] : 0;
            }
            lane_write(lane, to, staged, (size_t)count * panel * sizeof(float));
            to += (size_t)count * panel;
        }
    lane_rewind(lane, mark);
}

Matrix lane_upload_matrix(Lane *lane, Store *store, const double *values, int rows, int columns) {
    Matrix matrix = lane_matrix(lane, store, rows, columns);
    if (!lane->failed && columns > 0)
        write_panels(lane, matrix.data, values, rows, columns, matrix.stride);
    return matrix;
}

Weights lane_upload_weights(Lane *lane, Store *store, const double *values, int inputs,
                            int outputs) {
    int panel = lane->backend->panel ? lane->backend->panel : MAX(outputs, 1);
    float *data = lane_device(lane, store, (size_t)inputs * ROUND_UP(outputs, panel), sizeof *data);
    if (!lane->failed)
        write_panels(lane, data, values, inputs, outputs, panel);
    bool lower = !lane->failed;
    for (int row = 0; row < inputs; row++)
        for (int column = row + 1; lower && column < outputs; column++)
            lower = values[(size_t)row * outputs + column] == 0;
    return (Weights){data, inputs, outputs, lower};
}

void *lane_download(Lane *lane, const void *data, size_t count, size_t size) {
    void *copy = lane_host(lane, NULL, count, size);
    if (copy && count)
        lane->backend->run.copy_out(lane, copy, data, count * size);
    return lane->failed ? NULL : copy;
}

void lane_wait(Lane *lane) {
    lane->backend->run.wait(lane);
}

StoreMark lane_mark(const Lane *lane) {
    return (StoreMark){lane->scratch.device.top, lane->scratch.host.top};
}

void lane_rewind(Lane *lane, StoreMark mark) {
    arena_rewind(&lane->scratch.device, mark.device);
    arena_rewind(&lane->scratch.host, mark.host);
}

// Whether there is anything to do; if so, counts `each` multiply-adds for each value of `out`.
static bool begin_work(Lane *lane, Matrix out, double each) {
    if (lane->failed || out.rows == 0 || out.columns == 0)
        return false;
    lane->multiply_adds += each * out.rows * out.columns;
    return true;
}

// The mean number of weights in a column that are not known to be zero.
static double dense_depth(const Dense *dense) {
    const Weights weights = dense->weights;
    double steps = weights.lower ? MIN(weights.inputs, weights.outputs) : 0;
    return weights.lower ? steps * (weights.inputs - (steps - 1) / 2) / weights.outputs
                         : weights.inputs;
}

void run_dense(Lane *lane, const Dense *dense) {
    if (begin_work(lane, matrix_rows(dense->out.matrix, 0, dense_rows(dense)), dense_depth(dense)))
        lane->backend->run.dense(lane, dense);
}

void run_lookup(Lane *lane, const Lookup *lookup) {
    if (begin_work(lane, lookup->out, TABLE_TERMS - 1))
        lane->backend->run.lookup(lane, lookup);
}

void run_segment_sum(Lane *lane, const SegmentSum *given) {
    StoreMark mark = lane_mark(lane);
    SegmentSum sum = *given;
    if (sum.dense || sum.lookup) {
        sum.values = rows_of(sum.dense ? sum.dense->out.matrix : sum.lookup->out);
        begin_work(lane, sum.values.matrix, sum.dense ? dense_depth(sum.dense) : TABLE_TERMS - 1);
    }
    if (begin_work(lane, sum.out, (double)sum.weights.rows / MAX(sum.out.rows, 1)))
        lane->backend->run.segment_sum(lane, &sum);
    lane_rewind(lane, mark);
}

void run_gram(Lane *lane, const Gram *gram) {
    if (begin_work(lane, gram->out, gram->moments))
        lane->backend->run.gram(lane, gram);
}

void run_normalize(Lane *lane, const Normalize *normalize) {
    if (begin_work(lane, normalize->in, 1))
        lane->backend->run.normalize(lane, normalize);
}

// The count takes the segments to be of one length, so it is a little low.
void run_attention(Lane *lane, const Attention *attention) {
    double keys = (double)attention->keys.rows / MAX(attention->segments.count, 1);
    double depth = (double)attention->keys.columns / MAX(attention->values.columns, 1);
    if (begin_work(lane, attention->out, keys * (1 + depth)))
        lane->backend->run.attention(lane, attention);
}

void run_copy(Lane *lane, Rows from, Matrix to) {
    run_dense(lane, &(Dense){.addends = {from}, .out = rows_of(to)});
}
