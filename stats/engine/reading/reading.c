#include "stats/engine/reading/reading.h"

#include "base/util.h"

#include <stdlib.h>

#define BATCH_BYTES (512 * KIB)
#define BLOCK_BYTES (256 * KIB) // of the arena of a batch

const char *const NO_ARRAYS[] = {NULL};

typedef struct {
    const ReadingSpec *spec;
    const Reduction *reduction;
    Reader *reader;
    Partition partition;   // only with a journal
    ReadPosition position; // of the batches that are translated
    int32_t seen[MAX_TYPES];
    bool is_seen[MAX_TYPES];
} Reading;

static Next produce(void *context, void *pointer, size_t *bytes, Error *error) {
    Reading *reading = context;
    Batch *batch = &((BatchItem *)pointer)->batch;
    Next next = reader_next(reading->reader, batch, error);
    ((BatchItem *)pointer)->position.mark = reading->partition.mark;
    size_t atom_bytes =
        reading->reduction->atom_bytes + (reading->spec->data.min_distance ? SEARCH_ATOM_BYTES : 0);
    *bytes = batch->bytes + batch->atoms * atom_bytes;
    return next;
}

static bool load(void *context, void *item, Worker *worker, Error *error) {
    Sample *sample = ((Reading *)context)->spec->sample;
    Batch *batch = &((BatchItem *)item)->batch;
    (void)worker;
    return reader_load(batch, error) && (!sample || sample_thin(sample, batch, error));
}

static void see_type(Reading *reading, int type) {
    if (!reading->is_seen[type])
        reading->seen[reading->position.seen_count++] = type;
    reading->is_seen[type] = true;
}

// Both lists only grow, so what this points to stays as it is while later batches are translated.
static ReadPosition position_at(const Reading *reading, DataMark mark) {
    ReadPosition position = reading->position;
    position.mark = mark;
    position.names = reading->spec->numbering->types.names;
    position.name_count = reading->spec->numbering->types.count;
    position.seen = reading->seen;
    return position;
}

static bool translate(void *context, void *pointer, Worker *worker, Error *error) {
    Reading *reading = context;
    Numbering *numbering = reading->spec->numbering;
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
        reading->position.atoms += (int64_t)span->frames * span->atoms;
        reading->position.naming |= span->type_names ? TYPES_NAMED : TYPES_UNNAMED;
        for (int at = 0; at < span->present_count; at++)
            see_type(reading, item->numbers[i][span->present[at]]);
    }
    item->position = position_at(reading, item->position.mark);
    // The reader refuses such a mix too, but does not see what a checkpoint has done.
    return item->numbers && replay_check_naming(reading->position.naming, error);
}

static bool work(void *context, void *item, Worker *worker, Error *error) {
    const Reduction *reduction = ((Reading *)context)->reduction;
    return reduction->work(reduction->context, item, worker, error);
}

static bool take(const Reading *reading, BatchItem *item, Error *error) {
    const Reduction *reduction = reading->reduction;
    Journal *journal = reading->spec->journal;
    if (journal)
        journal_enter(journal);
    bool ok = !reduction->take || reduction->take(reduction->context, item, error);
    return journal ? journal_leave(journal, ok ? &item->position : NULL, error) : ok;
}

// Of the work that a resumed run had left, so that the time left comes out right.
static double fraction_done(Reader *reader, int64_t done, int64_t done_earlier) {
    double now = reader_fraction(reader, done), before = reader_fraction(reader, done_earlier);
    return now < 0 || before >= 1 ? now : (now - before) / (1 - before);
}

static bool take_all(Reading *reading, Pipeline *pipeline, Error *error) {
    const Progress *progress = &reading->spec->progress;
    int64_t frames = 0, done = 0, earlier = 0;
    for (void *taken;;) {
        Next next = pipeline_take(pipeline, &taken, error);
        if (next != NEXT_READY)
            return next == NEXT_END;
        BatchItem *item = taken;
        if (!take(reading, item, error))
            return false;
        done += item->batch.source_size;
        if (frames == 0 && reading->partition.done.frames > 0)
            earlier = done;
        frames += item->batch.frames;
        batch_clear(&item->batch);
        if (progress->due(progress->context))
            progress->report(progress->context, frames,
                             fraction_done(reading->reader, done, earlier));
    }
}

static bool run(Reading *reading, const ReaderOptions *data, Error *error) {
    static const Step STEPS[] = {{.run = load}, {.run = translate, .ordered = true}, {.run = work}};
    size_t capacity = budget_share(data->budget->limit);
    int slots = (int)CLAMP(capacity / BATCH_BYTES, 2, 2 * (size_t)data->threads + 1);
    BatchItem *items = calloc(slots, sizeof *items);
    if (!items)
        return FAIL_NO_MEMORY(error);
    for (int i = 0; i < slots; i++)
        items[i].batch.arena = (Arena){.budget = data->budget, .block_bytes = BLOCK_BYTES};
    Pipeline *pipeline =
        pipeline_start(&(PipelineSpec){.context = reading,
                                       .produce = produce,
                                       .steps = STEPS,
                                       .step_count = COUNT_OF(STEPS) - !reading->reduction->work,
                                       .items = items,
                                       .item_size = sizeof *items,
                                       .slots = slots,
                                       .threads = data->threads,
                                       .capacity = capacity,
                                       .arena = &items->batch.arena},
                       error);
    bool ok = pipeline && take_all(reading, pipeline, error);
    pipeline_stop(pipeline);
    for (int i = 0; i < slots; i++)
        arena_free(&items[i].batch.arena);
    free(items);
    return ok;
}

static bool read_all(Reading *reading, Error *error) {
    ReaderOptions data = reading->spec->data;
    data.batch_atoms = data.batch_atoms ? data.batch_atoms : INT32_MAX;
    data.batch_bytes = BATCH_BYTES;
    data.partition = reading->spec->journal ? &reading->partition : NULL;
    reading->reader = reader_open(&data, error);
    bool ok = reading->reader && run(reading, &data, error);
    reader_close(reading->reader);
    return ok;
}

static int64_t count_sampled(const void *spec, const Span *span) {
    return sample_count(((const ReadingSpec *)spec)->sample, span);
}

// The network chooses its tables by the position, so a run that continues must have the same.
static bool read_the_rest(Reading *reading, const ReadPosition *before, Error *error) {
    const ReadingSpec *spec = reading->spec;
    reading->position = (ReadPosition){.atoms = before->atoms, .naming = before->naming};
    for (int i = 0; i < before->seen_count; i++)
        see_type(reading, before->seen[i]);
    reading->partition.kept_frames = spec->sample ? count_sampled : NULL;
    reading->partition.context = spec;
    bool ok = read_all(reading, error) && (!spec->sample || sample_check(spec->sample, error));
    ReadPosition position = position_at(reading, reading->partition.mark);
    return journal_end(spec->journal, ok ? &position : NULL, error);
}

bool reading_run(const ReadingSpec *spec, const Reduction *reduction, Error *error) {
    Reading reading = {.spec = spec, .reduction = reduction};
    if (!spec->journal)
        return read_all(&reading, error);
    Arena arena = {.budget = spec->data.budget};
    Replay replay = {.codec = &reduction->codec, .numbering = spec->numbering, .arena = &arena};
    ReadPosition before;
    bool ok = journal_begin(spec->journal, &replay, &reading.partition, &before, error) &&
              (journal_merges(spec->journal) || read_the_rest(&reading, &before, error));
    arena_free(&arena);
    return ok;
}
