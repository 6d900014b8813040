#include "stats/engine/reading/reading.h"

#include "base/util.h"

#include <stdlib.h>

#define BATCH_BYTES (512 * KIB)
#define BLOCK_BYTES (256 * KIB)

typedef struct {
    const EngineInput *source;
    const Reduction *reduction;
    Reader *reader;
    Partition share;       // only with a journal
    ReadPosition position; // of the batches that are translated
    int32_t seen[MAX_TYPES];
    bool is_seen[MAX_TYPES];
} EngineRun;

static Next produce(void *context, void *pointer, size_t *bytes, Error *error) {
    EngineRun *engine = context;
    Batch *batch = &((BatchItem *)pointer)->batch;
    Next next = reader_next(engine->reader, batch, error);
    ((BatchItem *)pointer)->position.mark = engine->share.mark;
    size_t atom_bytes =
        engine->reduction->atom_bytes + (engine->source->data.min_distance ? SEARCH_ATOM_BYTES : 0);
    *bytes = batch->bytes + batch->atoms * atom_bytes;
    return next;
}

static bool load(void *context, void *item, Worker *worker, Error *error) {
    Sample *sample = ((EngineRun *)context)->source->sample;
    Batch *batch = &((BatchItem *)item)->batch;
    (void)worker;
    return reader_load(batch, error) && (!sample || sample_thin(sample, batch, error));
}

static void see_type(EngineRun *engine, int type) {
    if (!engine->is_seen[type])
        engine->seen[engine->position.seen_count++] = type;
    engine->is_seen[type] = true;
}

// Both lists only grow, so what this points to stays as it is while later batches are translated.
static ReadPosition position_at(const EngineRun *engine, DataMark mark) {
    ReadPosition position = engine->position;
    position.mark = mark;
    position.names = engine->source->numbering->types.names;
    position.name_count = engine->source->numbering->types.count;
    position.seen = engine->seen;
    return position;
}

static bool translate(void *context, void *pointer, Worker *worker, Error *error) {
    EngineRun *engine = context;
    Numbering *numbering = engine->source->numbering;
    BatchItem *item = pointer;
    Batch *batch = &item->batch;
    (void)worker;
    item->own = NULL;
    item->numbers = ARENA_ARRAY(&batch->arena, const int32_t *, batch->span_count, error);
    for (int i = 0; item->numbers && i < batch->span_count; i++) {
        item->numbers[i] = numbering_translate(numbering, &batch->spans[i], &batch->arena, error);
        if (!item->numbers[i])
            return false;
        const Span *span = &batch->spans[i];
        engine->position.atoms += (int64_t)span->frames * span->atoms;
        engine->position.naming |= span->type_names ? TYPES_NAMED : TYPES_UNNAMED;
        for (int at = 0; at < span->present_count; at++)
            see_type(engine, item->numbers[i][span->present[at]]);
    }
    item->position = position_at(engine, item->position.mark);
    // The reader refuses such a mix too, but does not see what a checkpoint has done.
    return item->numbers && replay_check_naming(engine->position.naming, error);
}

static bool work(void *context, void *item, Worker *worker, Error *error) {
    const Reduction *reduction = ((EngineRun *)context)->reduction;
    return reduction->work(reduction->context, item, worker, error);
}

static bool take(const EngineRun *engine, BatchItem *item, Error *error) {
    const Reduction *reduction = engine->reduction;
    Journal *journal = engine->source->journal;
    if (journal)
        journal_enter(journal);
    bool ok = !reduction->take || reduction->take(reduction->context, item, error);
    return journal ? journal_leave(journal, ok ? &item->position : NULL, error) : ok;
}

// Of the work that a resumed run had left, so that the time left comes out right.
static double fraction_done(Reader *reader, int64_t work, int64_t earlier_work) {
    double now = reader_fraction(reader, work), before = reader_fraction(reader, earlier_work);
    return now < 0 || before >= 1 ? now : (now - before) / (1 - before);
}

static bool take_all(EngineRun *engine, Pipeline *pipeline, Error *error) {
    const Progress *progress = &engine->source->progress;
    int64_t frames = 0, done = 0, earlier = 0;
    for (void *taken;;) {
        Next next = pipeline_take(pipeline, &taken, error);
        if (next != NEXT_READY)
            return next == NEXT_END;
        BatchItem *item = taken;
        if (!take(engine, item, error))
            return false;
        done += item->batch.work;
        if (frames == 0 && engine->share.done.frames > 0)
            earlier = done;
        frames += item->batch.frames;
        batch_clear(&item->batch);
        if (progress->due(progress->context))
            progress->report(progress->context, frames,
                             fraction_done(engine->reader, done, earlier));
    }
}

static bool run(EngineRun *engine, const ReaderOptions *data, Error *error) {
    static const Step STEPS[] = {{.run = load}, {.run = translate, .ordered = true}, {.run = work}};
    size_t capacity = budget_share(data->budget->limit);
    int slots = (int)CLAMP(capacity / BATCH_BYTES, 2, 2 * (size_t)data->threads + 1);
    BatchItem *items = calloc(slots, sizeof *items);
    if (!items)
        return FAIL(error, "out of host memory");
    for (int i = 0; i < slots; i++)
        items[i].batch.arena = (Arena){.budget = data->budget, .block_bytes = BLOCK_BYTES};
    Pipeline *pipeline =
        pipeline_start(&(PipelineSpec){.context = engine,
                                       .produce = produce,
                                       .steps = STEPS,
                                       .step_count = COUNT_OF(STEPS) - !engine->reduction->work,
                                       .items = items,
                                       .item_size = sizeof *items,
                                       .slots = slots,
                                       .threads = data->threads,
                                       .capacity = capacity,
                                       .arena = &items->batch.arena},
                       error);
    bool ok = pipeline && take_all(engine, pipeline, error);
    pipeline_stop(pipeline);
    for (int i = 0; i < slots; i++)
        arena_free(&items[i].batch.arena);
    free(items);
    return ok;
}

static bool read_all(EngineRun *engine, Error *error) {
    ReaderOptions data = engine->source->data;
    data.batch_atoms = data.batch_atoms ? data.batch_atoms : INT32_MAX;
    data.batch_bytes = BATCH_BYTES;
    data.partition = engine->source->journal ? &engine->share : NULL;
    engine->reader = reader_open(&data, error);
    bool ok = engine->reader && run(engine, &data, error);
    reader_close(engine->reader);
    return ok;
}

static int64_t count_sampled(const void *source, const Span *span) {
    return sample_count(((const EngineInput *)source)->sample, span);
}

// The network chooses its tables by the position, so a run that continues must have the same.
static bool read_the_rest(EngineRun *engine, const ReadPosition *before, Error *error) {
    const EngineInput *source = engine->source;
    engine->position = (ReadPosition){.atoms = before->atoms, .naming = before->naming};
    for (int i = 0; i < before->seen_count; i++)
        see_type(engine, before->seen[i]);
    engine->share.kept_frames = source->sample ? count_sampled : NULL;
    engine->share.context = source;
    bool ok = read_all(engine, error) && (!source->sample || sample_check(source->sample, error));
    ReadPosition position = position_at(engine, engine->share.mark);
    return journal_end(source->journal, ok ? &position : NULL, error);
}

bool engine_run(const EngineInput *source, const Reduction *reduction, Error *error) {
    EngineRun engine = {.source = source, .reduction = reduction};
    if (!source->journal)
        return read_all(&engine, error);
    Arena arena = {.budget = source->data.budget};
    Replay replay = {&reduction->codec, source->numbering, &arena};
    ReadPosition before;
    bool ok = journal_begin(source->journal, &replay, &engine.share, &before, error) &&
              (journal_merges(source->journal) || read_the_rest(&engine, &before, error));
    arena_free(&arena);
    return ok;
}
