#include "kernels/stream.h"

#include "base/util.h"

void pool_init(MemoryPool *pool, Backend *backend, Budget *host) {
    *pool = (MemoryPool){.device = {.budget = backend->memory.allocate ? &backend->memory : host,
                                    .block_bytes = backend->arena_bytes},
                         .host = {.budget = host, .block_bytes = 64 * KIB},
                         .lock = PTHREAD_MUTEX_INITIALIZER};
}

void pool_reset(MemoryPool *pool, size_t keep_bytes) {
    arena_reset(&pool->device, keep_bytes);
    arena_reset(&pool->host, keep_bytes);
}

void pool_recycle(MemoryPool *pool, size_t keep_bytes) {
    arena_recycle(&pool->device, keep_bytes);
    arena_recycle(&pool->host, keep_bytes);
}

void stream_init(Stream *stream, Backend *backend, Budget *host) {
    *stream = (Stream){.backend = backend};
    pool_init(&stream->scratch, backend, host);
}

void stream_close(Stream *stream) {
    if (!stream->backend)
        return;
    stream->backend->run.leave(stream);
    pool_reset(&stream->scratch, 0);
}

void stream_enter(Stream *stream) {
    stream->failed = false;
    stream->backend->run.enter(stream);
}

static void *allocate(Stream *stream, MemoryPool *pool, bool on_host, size_t count, size_t size) {
    if (stream->failed)
        return NULL;
    pool = pool ? pool : &stream->scratch;
    pthread_mutex_lock(&pool->lock);
    void *result = arena_alloc(on_host ? &pool->host : &pool->device, count, size, &stream->error);
    pthread_mutex_unlock(&pool->lock);
    stream->failed = !result;
    return result;
}

void *stream_device(Stream *stream, MemoryPool *pool, size_t count, size_t size) {
    return allocate(stream, pool, false, count + DIVIDE_UP(READ_SLACK * sizeof(float), size), size);
}

void *stream_host(Stream *stream, MemoryPool *pool, size_t count, size_t size) {
    return allocate(stream, pool, true, count, size);
}

Matrix stream_matrix(Stream *stream, MemoryPool *pool, int rows, int columns) {
    // Wide rows are aligned to AVX2 vectors. Narrow ones, such as an edge's geometry, stay packed.
    enum { MAX_PACKED_COLUMNS = 12, ROW_ALIGNMENT = 8 };
    int stride = columns > MAX_PACKED_COLUMNS ? ROUND_UP(columns, ROW_ALIGNMENT) : columns;
    return (Matrix){.data = stream_device(stream, pool, (size_t)rows * stride, sizeof(float)),
                    .rows = rows,
                    .columns = columns,
                    .stride = stride};
}

void stream_write(Stream *stream, void *device, const void *host, size_t bytes) {
    if (!stream->failed && bytes)
        stream->backend->run.copy_in(stream, device, host, bytes);
}

void *stream_upload(Stream *stream, MemoryPool *pool, const void *data, size_t count, size_t size) {
    void *copy = stream_device(stream, pool, count, size);
    stream_write(stream, copy, data, count * size);
    return copy;
}

// Rounds the values into panels of `panel` columns, the last one padded with zeros.
static void write_panels(Stream *stream, float *to, const double *values, int rows, int columns,
                         int panel) {
    enum { STAGED_FLOATS = 16 * 1024 };
    PoolMark mark = stream_mark(stream);
    int step_rows = MAX(1, STAGED_FLOATS / panel);
    float *staged = stream_host(stream, NULL, (size_t)step_rows * panel, sizeof(float));
    for (int left = 0; !stream->failed && left < columns; left += panel)
        for (int top = 0; top < rows; top += step_rows) {
            int count = MIN(step_rows, rows - top);
            for (int row = 0; row < count; row++) {
                const double *from = values + (size_t)(top + row) * columns + left;
                for (int i = 0; i < panel; i++)
                    staged[row * panel + i] = left + i < columns ? (float)from[i] : 0;
            }
            stream_write(stream, to, staged, (size_t)count * panel * sizeof(float));
            to += (size_t)count * panel;
        }
    stream_rewind(stream, mark);
}

Matrix stream_upload_matrix(Stream *stream, MemoryPool *pool, const double *values, int rows,
                            int columns) {
    Matrix matrix = stream_matrix(stream, pool, rows, columns);
    if (!stream->failed && columns > 0)
        write_panels(stream, matrix.data, values, rows, columns, matrix.stride);
    return matrix;
}

Weights stream_upload_weights(Stream *stream, MemoryPool *pool, const double *values, int inputs,
                              int outputs) {
    int panel = stream->backend->panel ? stream->backend->panel : MAX(outputs, 1);
    float *data =
        stream_device(stream, pool, (size_t)inputs * ROUND_UP(outputs, panel), sizeof *data);
    if (!stream->failed)
        write_panels(stream, data, values, inputs, outputs, panel);
    bool lower = !stream->failed;
    for (int row = 0; row < inputs; row++)
        for (int column = row + 1; lower && column < outputs; column++)
            lower = values[(size_t)row * outputs + column] == 0;
    return (Weights){.data = data, .inputs = inputs, .outputs = outputs, .lower = lower};
}

void *stream_download(Stream *stream, const void *data, size_t count, size_t size) {
    void *copy = stream_host(stream, NULL, count, size);
    if (copy && count)
        stream->backend->run.copy_out(stream, copy, data, count * size);
    return stream->failed ? NULL : copy;
}

void stream_wait(Stream *stream) {
    stream->backend->run.wait(stream);
}

PoolMark stream_mark(const Stream *stream) {
    return (PoolMark){stream->scratch.device.top, stream->scratch.host.top};
}

void stream_rewind(Stream *stream, PoolMark mark) {
    arena_rewind(&stream->scratch.device, mark.device);
    arena_rewind(&stream->scratch.host, mark.host);
}
