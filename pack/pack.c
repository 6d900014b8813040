#include "pack/pack.h"

#include "base/util.h"
#include "pack/grouper.h"

#include <stdlib.h>

#define OPEN_SET_BYTES (32 * MIB)
#define BATCH_BYTES (512 * KIB)
#define THREAD_BYTES (10 * MIB) // its items, its compressor and its share of the read-ahead
enum { MAX_THREADS = 32, SLOTS_PER_THREAD = 2 }; // more threads would only wait for the writer

typedef struct {
    Batch batch;
    size_t open_limit; // what may stay in open sets after this item
    SetList closed;
} Item;

typedef struct {
    ReaderOptions data;
    Reader *reader;
    bool input_ended;
    size_t open_limit;
    Grouper grouper;
    PackWriter writer;
    Encoder encoders[MAX_THREADS];
    Item items[SLOTS_PER_THREAD * MAX_THREADS];
} Packing;

// After the last frame, empty items lower the limit step by step, so that the sets that are still
// open are compressed in parallel too.
static Next produce(void *context, void *pointer, size_t *bytes, Error *error) {
    Packing *packing = context;
    Item *item = pointer;
    Next next = packing->input_ended ? NEXT_END : reader_next(packing->reader, &item->batch, error);
    if (next == NEXT_END && packing->open_limit > 0) {
        packing->input_ended = true;
        packing->open_limit -= MIN(packing->open_limit, BATCH_BYTES);
        batch_clear(&item->batch);
        next = NEXT_READY;
    }
    item->open_limit = packing->open_limit;
    item->closed = (SetList){.arena = &item->batch.arena};
    *bytes = 4 * item->batch.bytes; // as read, in its set, shuffled, and compressed
    return next;
}

static bool load(void *context, void *item, Worker *worker, Error *error) {
    (void)context, (void)worker;
    return reader_load(&((Item *)item)->batch, error);
}

static bool group(void *context, void *pointer, Worker *worker, Error *error) {
    (void)worker;
    Grouper *grouper = &((Packing *)context)->grouper;
    Item *item = pointer;
    for (int i = 0; i < item->batch.span_count; i++)
        if (!grouper_add(grouper, &item->batch.spans[i], &item->closed, error))
            return false;
    return grouper_shrink(grouper, item->open_limit, &item->closed, error);
}

static bool compress(void *context, void *item, Worker *worker, Error *error) {
    Encoder *encoder = &((Packing *)context)->encoders[worker_index(worker)];
    SetList *closed = &((Item *)item)->closed;
    for (EncodedSet *set = closed->sets; set < closed->sets + closed->count; set++)
        for (int i = 0; i < set->array_count; i++) {
            const Array *array = &set->arrays[i];
            Blob values = {array->data, set->info.frames * array_row_bytes(array)};
            if (!chunk_encode(encoder, values, number_size(array->type), closed->arena,
                              &set->chunks[i], error))
                return false;
        }
    return true;
}

static bool write_item(PackWriter *writer, const Item *item, Error *error) {
    for (int i = 0; i < item->batch.system_record_count; i++)
        if (!pack_writer_add_system(writer, item->batch.system_records[i], error))
            return false;
    for (int i = 0; i < item->closed.count; i++)
        if (!pack_writer_add_set(writer, &item->closed.sets[i], error))
            return false;
    return true;
}

static bool stream(Packing *packing, const Progress *progress, Output *output, PackTotals *totals,
                   Error *error) {
    static const Step STEPS[] = {{.run = load}, {.run = group, .ordered = true}, {.run = compress}};
    PipelineSpec spec = {.context = packing,
                         .produce = produce,
                         .steps = STEPS,
                         .step_count = COUNT_OF(STEPS),
                         .items = packing->items,
                         .item_size = sizeof(Item),
                         .slots = SLOTS_PER_THREAD * packing->data.threads,
                         .threads = packing->data.threads,
                         .capacity = budget_left(packing->data.budget) / 2};
    Pipeline *pipeline = pipeline_start(&spec, error);
    Next next = pipeline ? NEXT_READY : NEXT_FAILED;
    int64_t work = 0;
    for (void *taken; next == NEXT_READY;) {
        next = pipeline_take(pipeline, &taken, error);
        if (next != NEXT_READY)
            break;
        Batch *batch = &((Item *)taken)->batch;
        if (!write_item(&packing->writer, taken, error))
            next = NEXT_FAILED;
        output_start_sync(output);
        totals->frames += batch->frames;
        work += batch->work;
        batch_clear(batch);
        if (progress->due(progress->context))
            progress->report(progress->context, totals->frames,
                             reader_fraction(packing->reader, work));
    }
    pipeline_stop(pipeline);
    return next == NEXT_END;
}

static bool finish(Packing *packing, PackTotals *totals, Error *error) {
    Grouper *grouper = &packing->grouper;
    PackSummary contents = {.inputs = (const char **)packing->data.inputs,
                            .input_count = packing->data.input_count,
                            .types = grouper->catalog.types,
                            .type_count = grouper->catalog.type_count,
                            .groups = grouper->groups,
                            .group_count = grouper->keys.count};
    totals->systems = packing->writer.summary.systems;
    totals->groups = contents.group_count;
    totals->types = contents.type_count;
    for (int i = 0; i < contents.type_count; i++)
        totals->atoms += contents.types[i].atoms;
    if (totals->atoms == 0)
        return FAIL(error, "%s: the systems hold no atoms in any frame", packing->data.inputs[0]);
    return pack_writer_finish(&packing->writer, &contents, error);
}

bool pack_systems(const PackOptions *options, Output *output, PackTotals *totals, Error *error) {
    Budget *budget = options->data.budget;
    *totals = (PackTotals){0};
    if (!output->temporary[0])
        return FAIL(error, "%s: a pack must go to a regular file", output->name);
    Packing *packing = calloc(1, sizeof *packing);
    if (!packing)
        return FAIL(error, "out of host memory");

    size_t room = budget_left(budget);
    packing->open_limit = CLAMP(budget->limit / 4, BATCH_BYTES, OPEN_SET_BYTES);
    int affordable = (int)MIN((room - MIN(room, packing->open_limit)) / THREAD_BYTES, MAX_THREADS);
    packing->data = options->data;
    packing->data.threads = CLAMP(affordable, 1, options->data.threads);
    packing->data.arrays = NULL;
    packing->data.batch_atoms = INT32_MAX;
    packing->data.batch_bytes = BATCH_BYTES;
    grouper_init(&packing->grouper, packing->open_limit, budget);
    for (int i = 0; i < MAX_THREADS; i++)
        packing->encoders[i].compression = options->compression;
    for (int i = 0; i < COUNT_OF(packing->items); i++)
        packing->items[i].batch.arena = (Arena){.budget = budget, .block_bytes = MIB};

    packing->reader = reader_open(&packing->data, error);
    bool ok = packing->reader &&
              pack_writer_open(&packing->writer, output->temporary, output->name,
                               options->compression, budget, error) &&
              stream(packing, &options->progress, output, totals, error) &&
              finish(packing, totals, error);

    reader_close(packing->reader);
    pack_writer_close(&packing->writer);
    grouper_free(&packing->grouper);
    for (int i = 0; i < MAX_THREADS; i++)
        encoder_free(&packing->encoders[i]);
    for (int i = 0; i < COUNT_OF(packing->items); i++)
        arena_free(&packing->items[i].batch.arena);
    free(packing);
    return ok;
}
