#include "stats/stream.h"

#include "base/util.h"

#include <stdlib.h>

#define BATCH_BYTES (512 * KIB)
#define BLOCK_BYTES (256 * KIB)

typedef struct {
    const StreamSource *source;
    const StreamSink *sink;
    Reader *reader;
    Share share; // only with a journal
    Reach reach; // of the batches that are translated
    int32_t seen[MAX_TYPES];
    bool is_seen[MAX_TYPES];
} Streaming;

static Next produce(void *context, void *pointer, size_t *bytes, Error *error) {
    Streaming *streaming = context;
    Batch *batch = &((StreamItem *)pointer)->batch;
    Next next = reader_next(streaming->reader, batch, error);
    ((StreamItem *)pointer)->reach.mark = streaming->share.mark;
    size_t atom_bytes = streaming->sink->atom_bytes +
                        (streaming->source->data.min_distance ? SEARCH_ATOM_BYTES : 0);
    *bytes = batch->bytes + batch->atoms * atom_bytes;
    return next;
}

static bool load(void *context, void *item, Worker *worker, Error *error) {
    Sample *sample = ((Streaming *)context)->source->sample;
    Batch *batch = &((StreamItem *)item)->batch;
    (void)worker;
    return reader_load(batch, error) && (!sample || sample_thin(sample, batch, error));
}

static void see_type(Streaming *streaming, int type) {
    if (!streaming->is_seen[type])
        streaming->seen[streaming->reach.seen_count++] = type;
    streaming->is_seen[type] = true;
}

// Both lists only grow, so what this points to stays as it is while later batches are translated.
static Reach reach_at(const Streaming *streaming, DataMark mark) {
    Reach reach = streaming->reach;
    reach.mark = mark;
    reach.names = streaming->source->numbering->types.names;
    reach.name_count = streaming->source->numbering->types.count;
    reach.seen = streaming->seen;
    return reach;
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
        streaming->reach.atoms += (int64_t)span->frames * span->atoms;
        streaming->reach.naming |= span->type_names ? TYPES_NAMED : TYPES_UNNAMED;
        for (int at = 0; at < span->present_count; at++)
            see_type(streaming, item->numbers[i][span->present[at]]);
    }
    item->reach = reach_at(streaming, item->reach.mark);
    // The reader refuses such a mix too, but does not see what a checkpoint has done.
    return item->numbers && replay_check_naming(streaming->reach.naming, error);
}

static bool work(void *context, void *item, Worker *worker, Error *error) {
    const StreamSink *sink = ((Streaming *)context)->sink;
    return sink->work(sink->context, item, worker, error);
}

static bool take(const Streaming *streaming, StreamItem *item, Error *error) {
    const StreamSink *sink = streaming->sink;
    Journal *journal = streaming->source->journal;
    if (journal)
        journal_enter(journal);
    bool ok = !sink->take || sink->take(sink->context, item, error);
    return journal ? journal_leave(journal, ok ? &item->reach : NULL, error) : ok;
}

// Of the work that a resumed run had left, so that the time left comes out right.
static double fraction_done(Reader *reader, int64_t work, int64_t earlier_work) {
    double now = reader_fraction(reader, work), before = reader_fraction(reader, earlier_work);
    return now < 0 || before >= 1 ? now : (now - before) / (1 - before);
}

static bool take_all(Streaming *streaming, Pipeline *pipeline, Error *error) {
    const Progress *progress = &streaming->source->progress;
    int64_t frames = 0, done = 0, earlier = 0;
    for (void *taken;;) {
        Next next = pipeline_take(pipeline, &taken, error);
        if (next != NEXT_READY)
            return next == NEXT_END;
        StreamItem *item = taken;
        if (!take(streaming, item, error))
            return false;
        done += item->batch.work;
        if (frames == 0 && streaming->share.done.frames > 0)
            earlier = done;
        frames += item->batch.frames;
        batch_clear(&item->batch);
        if (progress->due(progress->context))
            progress->report(progress->context, frames,
                             fraction_done(streaming->reader, done, earlier));
    }
}

static bool run(Streaming *streaming, const ReaderOptions *data, Error *error) {
    static const Step STEPS[] = {{.run = load}, {.run = translate, .ordered = true}, {.run = work}};
    size_t capacity = budget_share(data->budget->limit);
    int slots = (int)CLAMP(capacity / BATCH_BYTES, 2, 2 * (size_t)data->threads + 1);
    StreamItem *items = calloc(slots, sizeof *items);
    if (!items)
        return FAIL(error, "out of host memory");
    for (int i = 0; i < slots; i++)
        items[i].batch.arena = (Arena){.budget = data->budget, .block_bytes = BLOCK_BYTES};
    Pipeline *pipeline =
        pipeline_start(&(PipelineSpec){.context = streaming,
                                       .produce = produce,
                                       .steps = STEPS,
                                       .step_count = COUNT_OF(STEPS) - !streaming->sink->work,
                                       .items = items,
                                       .item_size = sizeof *items,
                                       .slots = slots,
                                       .threads = data->threads,
                                       .capacity = capacity,
                                       .arena = &items->batch.arena},
                       error);
    bool ok = pipeline && take_all(streaming, pipeline, error);
    pipeline_stop(pipeline);
    for (int i = 0; i < slots; i++)
        arena_free(&items[i].batch.arena);
    free(items);
    return ok;
}

static bool read_all(Streaming *streaming, Error *error) {
    ReaderOptions data = streaming->source->data;
    data.batch_atoms = data.batch_atoms ? data.batch_atoms : INT32_MAX;
    data.batch_bytes = BATCH_BYTES;
    data.share = streaming->source->journal ? &streaming->share : NULL;
    streaming->reader = reader_open(&data, error);
    bool ok = streaming->reader && run(streaming, &data, error);
    reader_close(streaming->reader);
    return ok;
}

static int64_t count_sampled(const void *source, const Span *span) {
    return sample_count(((const StreamSource *)source)->sample, span);
}

// The network chooses its tables by the reach, so a run that continues must have the same.
static bool read_the_rest(Streaming *streaming, const Reach *before, Error *error) {
    const StreamSource *source = streaming->source;
    streaming->reach = (Reach){.atoms = before->atoms, .naming = before->naming};
    for (int i = 0; i < before->seen_count; i++)
        see_type(streaming, before->seen[i]);
    streaming->share.kept_frames = source->sample ? count_sampled : NULL;
    streaming->share.context = source;
    bool ok =
        read_all(streaming, error) && (!source->sample || sample_check(source->sample, error));
    Reach reach = reach_at(streaming, streaming->share.mark);
    return journal_end(source->journal, ok ? &reach : NULL, error);
}

bool stream_run(const StreamSource *source, const StreamSink *sink, Error *error) {
    Streaming streaming = {.source = source, .sink = sink};
    if (!source->journal)
        return read_all(&streaming, error);
    Arena arena = {.budget = source->data.budget};
    Replay replay = {&sink->keeper, source->numbering, &arena};
    Reach before;
    bool ok = journal_begin(source->journal, &replay, &streaming.share, &before, error) &&
              (journal_merges(source->journal) || read_the_rest(&streaming, &before, error));
    arena_free(&arena);
    return ok;
}
