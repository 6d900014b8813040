#include "stats/stream.h"

#include "base/util.h"

#include <stdlib.h>

#define BATCH_BYTES (512 * KIB)

typedef struct {
    const StreamSource *source;
    const StreamSink *sink;
    Reader *reader;
    int64_t atoms;
    int types;
    bool seen[MAX_TYPES];
} Streaming;

static Next produce(void *context, void *pointer, size_t *bytes, Error *error) {
    Streaming *streaming = context;
    Batch *batch = &((StreamItem *)pointer)->batch;
    Next next = reader_next(streaming->reader, batch, error);
    *bytes = 2 * batch->bytes + batch->atoms * streaming->sink->atom_bytes;
    return next;
}

static bool load(void *context, void *item, Worker *worker, Error *error) {
    const Sample *sample = ((Streaming *)context)->source->sample;
    Batch *batch = &((StreamItem *)item)->batch;
    (void)worker;
    return reader_load(batch, error) && (!sample || sample_thin(sample, batch, error));
}

static bool translate(void *context, void *pointer, Worker *worker, Error *error) {
    Streaming *streaming = context;
    Numbering *numbering = streaming->source->numbering;
    StreamItem *item = pointer;
    Batch *batch = &item->batch;
    (void)worker;
    item->own = NULL;
    item->numbers = ARENA_ARRAY(&batch->arena, const int32_t *, batch->span_count, error);
    for (int i = 0; item->numbers && i < batch->span_count; i++) {
        item->numbers[i] = numbering_translate(numbering, &batch->spans[i], &batch->arena, error);
        if (!item->numbers[i])
            return false;
        const Span *span = &batch->spans[i];
        streaming->atoms += (int64_t)span->frames * span->atoms;
        for (const int32_t *type = span->present; type < span->present + span->present_count;
             type++) {
            streaming->types += !streaming->seen[item->numbers[i][*type]];
            streaming->seen[item->numbers[i][*type]] = true;
        }
    }
    item->atoms_so_far = streaming->atoms;
    item->types_so_far = streaming->types;
    return item->numbers != NULL;
}

static bool work(void *context, void *item, Worker *worker, Error *error) {
    const StreamSink *sink = ((Streaming *)context)->sink;
    return sink->work(sink->context, item, worker, error);
}

static bool take_all(Streaming *streaming, Pipeline *pipeline, Error *error) {
    const Progress *progress = &streaming->source->progress;
    const StreamSink *sink = streaming->sink;
    int64_t frames = 0, done = 0;
    for (void *taken;;) {
        Next next = pipeline_take(pipeline, &taken, error);
        if (next != NEXT_READY)
            return next == NEXT_END;
        StreamItem *item = taken;
        if (sink->take && !sink->take(sink->context, item, error))
            return false;
        frames += item->batch.frames;
        done += item->batch.work;
        batch_clear(&item->batch);
        if (progress->due(progress->context))
            progress->report(progress->context, frames, reader_fraction(streaming->reader, done));
    }
}

static bool run(Streaming *streaming, const ReaderOptions *data, Error *error) {
    static const Step STEPS[] = {{.run = load}, {.run = translate, .ordered = true}, {.run = work}};
    size_t capacity = budget_left(data->budget) / 2;
    int slots = (int)CLAMP(capacity / (2 * MIB), 2, 2 * (size_t)data->threads + 1);
    StreamItem *items = calloc(slots, sizeof *items);
    if (!items)
        return FAIL(error, "out of host memory");
    for (int i = 0; i < slots; i++)
        items[i].batch.arena = (Arena){.budget = data->budget, .block_bytes = 256 * KIB};
    Pipeline *pipeline =
        pipeline_start(&(PipelineSpec){.context = streaming,
                                       .produce = produce,
                                       .steps = STEPS,
                                       .step_count = COUNT_OF(STEPS) - !streaming->sink->work,
                                       .items = items,
                                       .item_size = sizeof *items,
                                       .slots = slots,
                                       .threads = data->threads,
                                       .capacity = capacity},
                       error);
    bool ok = pipeline && take_all(streaming, pipeline, error);
    pipeline_stop(pipeline);
    for (int i = 0; i < slots; i++)
        arena_free(&items[i].batch.arena);
    free(items);
    return ok;
}

bool stream_run(const StreamSource *source, const StreamSink *sink, Error *error) {
    ReaderOptions data = source->data;
    data.batch_atoms = data.batch_atoms ? data.batch_atoms : INT32_MAX;
    data.batch_bytes = BATCH_BYTES;
    Streaming streaming = {.source = source, .sink = sink, .reader = reader_open(&data, error)};
    bool ok = streaming.reader && run(&streaming, &data, error);
    reader_close(streaming.reader);
    return ok;
}
