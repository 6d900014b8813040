#include "pack/pack.h"

#include "base/util.h"
#include "formats/data/arrays/array_table.h"
#include "formats/data/pack/pack_source.h"
#include "pack/grouper.h"

#include <stdlib.h>
#include <string.h>

#define OPEN_SET_BYTES (32 * MIB)
#define BATCH_BYTES (512 * KIB)
#define THREAD_BYTES (10 * MIB) // its items, its compressor and its share of the read-ahead
enum { MAX_THREADS = 32, SLOTS_PER_THREAD = 4 }; // more threads would only wait for the writer

typedef struct {
    Batch batch;
    size_t open_limit; // what may stay in open sets after this item
    SetList closed;
} Item;

typedef struct {
    const PackOptions *options;
    PackTotals *totals;
    ReaderOptions data;
    Reader *reader;
    DataSource *repacked; // in the place of the reader
    int64_t frames_grouped, records_seen;
    bool input_ended, needs_standard_layout;
    size_t open_limit;
    Grouper grouper;
    PackWriter writer;
    Encoder encoders[MAX_THREADS];
    Item items[SLOTS_PER_THREAD * MAX_THREADS];
} Packing;

static Next read_batch(Packing *packing, Batch *batch, Error *error) {
    if (packing->reader)
        return reader_next(packing->reader, batch, error);
    batch_clear(batch);
    return packing->repacked->next(packing->repacked, batch, error);
}

// After the last frame, empty items lower the limit step by step, so that the sets that are still
// open are compressed in parallel too.
static Next produce(void *context, void *pointer, size_t *bytes, Error *error) {
    Packing *packing = context;
    Item *item = pointer;
    Next next = packing->input_ended ? NEXT_END : read_batch(packing, &item->batch, error);
    if (next == NEXT_END && packing->open_limit > 0) {
        packing->input_ended = true;
        packing->open_limit -= MIN(packing->open_limit, BATCH_BYTES);
        batch_clear(&item->batch);
        next = NEXT_READY;
    }
    item->open_limit = packing->open_limit;
    item->closed = (SetList){.arena = &item->batch.arena};
    *bytes = 2 * item->batch.bytes; // as read, and in its set
    return next;
}

static bool load(void *context, void *item, Worker *worker, Error *error) {
    (void)context, (void)worker;
    return reader_load(&((Item *)item)->batch, error);
}

static bool check_layout(Packing *packing, const Span *span, Error *error) {
    for (int i = 0; packing->options->layout == LAYOUT_MIXED && i < span->array_count; i++)
        if (array_is_on_selected_atoms(&span->arrays[i], span->atoms)) {
            packing->needs_standard_layout = true;
            error_set(error, "%s labels only some atoms, which needs --layout standard",
                      span->arrays[i].name);
            return span_prefix_error(span, 0, error);
        }
    return true;
}

// Moves the span's start forward. Its arrays are changed in place.
static void skip_frames(Span *span, int count) {
    span->types = span_types(span, count);
    span->first_frame += count;
    span->frames -= count;
    for (Array *array = span->arrays; array < span->arrays + span->array_count; array++)
        array->data = (const char *)array->data + count * array_row_bytes(array);
}

static bool inputs_changed(const Packing *packing, Error *error) {
    return FAIL(error, "%s: the inputs changed while they were read", packing->data.inputs[0]);
}

static bool group_chosen(Packing *packing, Span span, SetList *closed, Error *error) {
    Choice *choice = packing->options->choice;
    if (packing->frames_grouped + span.frames > choice->frame_count)
        return inputs_changed(packing, error);
    span.system = choice_system(choice, span.system);
    span.arrays = arena_copy(closed->arena, span.arrays, span.array_count * sizeof(Array), error);
    while (span.arrays && span.frames) {
        bool keep = choice_has_frame(choice, packing->frames_grouped);
        Span part = span;
        for (part.frames = 1;
             part.frames < span.frames &&
             choice_has_frame(choice, packing->frames_grouped + part.frames) == keep;)
            part.frames++;
        if (!choice_check(choice, error))
            return false;
        if (keep && span.system < 0)
            return inputs_changed(packing, error);
        if (keep && !grouper_add(&packing->grouper, &part, closed, error))
            return false;
        packing->frames_grouped += part.frames;
        skip_frames(&span, part.frames);
    }
    return span.arrays != NULL;
}

static bool drop_unchosen_records(Packing *packing, Batch *batch, Error *error) {
    Choice *choice = packing->options->choice;
    int kept = 0;
    for (int i = 0; i < batch->system_record_count; i++)
        if (choice_system(choice, packing->records_seen++) >= 0)
            batch->system_records[kept++] = batch->system_records[i];
    batch->system_record_count = kept;
    return choice_check(choice, error);
}

static bool group(void *context, void *pointer, Worker *worker, Error *error) {
    (void)worker;
    Packing *packing = context;
    Item *item = pointer;
    if (packing->options->choice && !drop_unchosen_records(packing, &item->batch, error))
        return false;
    for (int i = 0; i < item->batch.span_count; i++) {
        const Span *span = &item->batch.spans[i];
        if (!check_layout(packing, span, error) ||
            !(packing->options->choice
                  ? group_chosen(packing, *span, &item->closed, error)
                  : grouper_add(&packing->grouper, span, &item->closed, error)))
            return false;
    }
    return grouper_shrink(&packing->grouper, item->open_limit, &item->closed, error);
}

static void count_types(EncodedSet *set) {
    int32_t counts[1 + MAX_TYPES]; // padding comes first
    int atoms = set->group.atoms;
    const int32_t *row = set->arrays[0].data;
    for (int frame = 0, same = 0; frame < set->info.frames; frame += same) {
        memset(counts, 0, (1 + set->type_count) * sizeof *counts);
        for (int atom = 0; atom < atoms; atom++)
            counts[1 + row[atom]]++;
        for (same = 1; frame + same < set->info.frames &&
                       memcmp(row, row + (size_t)same * atoms, atoms * sizeof *row) == 0;)
            same++;
        row += (size_t)same * atoms;
        for (int type = 0; type < set->type_count; type++) {
            set->types[type].atoms += (int64_t)counts[1 + type] * same;
            set->types[type].frames += counts[1 + type] ? same : 0;
        }
    }
}

static bool compress(void *context, void *item, Worker *worker, Error *error) {
    Packing *packing = context;
    Encoder plain = {.compression = COMPRESSION_NONE};
    SetList *closed = &((Item *)item)->closed;
    for (EncodedSet *set = closed->sets; set < closed->sets + closed->count; set++) {
        count_types(set);
        for (int i = 0; i < set->group.array_count; i++) {
            const Array *array = &set->arrays[i];
            bool type_raw = i == 0 && packing->options->layout == LAYOUT_STANDARD;
            Blob values = {array->data, (type_raw ? 1 : set->info.frames) * array_row_bytes(array)};
            if (!chunk_encode(type_raw ? &plain : &packing->encoders[worker_index(worker)], values,
                              number_size(array->type), closed->arena, &set->chunks[i], error))
                return false;
        }
    }
    return true;
}

static bool write_item(Packing *packing, const Item *item, Error *error) {
    PackTotals *totals = packing->totals;
    for (int i = 0; i < item->batch.system_record_count; i++) {
        totals->systems++;
        if (!pack_writer_add_system(&packing->writer, item->batch.system_records[i], error))
            return false;
    }
    for (const EncodedSet *set = item->closed.sets; set < item->closed.sets + item->closed.count;
         set++) {
        totals->frames += set->info.frames;
        for (int i = 0; i < set->type_count; i++)
            totals->atoms += set->types[i].atoms;
        if (!pack_writer_add_set(&packing->writer, set, error))
            return false;
    }
    return true;
}

static bool run_pipeline(Packing *packing, Output *output, Error *error) {
    const Progress *progress = &packing->options->progress;
    static const Step STEPS[] = {{.run = load}, {.run = group, .ordered = true}, {.run = compress}};
    PipelineSpec spec = {.context = packing,
                         .produce = produce,
                         .steps = STEPS,
                         .step_count = COUNT_OF(STEPS),
                         .items = packing->items,
                         .item_size = sizeof(Item),
                         .slots = SLOTS_PER_THREAD * packing->data.threads,
                         .threads = packing->data.threads,
                         .capacity = budget_left(packing->data.budget) / 4,
                         .arena = &packing->items->batch.arena};
    Pipeline *pipeline = pipeline_start(&spec, error);
    Next next = pipeline ? NEXT_READY : NEXT_FAILED;
    int64_t frames = 0, done = 0;
    for (void *taken; next == NEXT_READY;) {
        next = pipeline_take(pipeline, &taken, error);
        if (next != NEXT_READY)
            break;
        Batch *batch = &((Item *)taken)->batch;
        if (!write_item(packing, taken, error))
            next = NEXT_FAILED;
        output_start_sync(output);
        frames += batch->frames;
        done += batch->source_size;
        batch_clear(batch);
        if (progress->due(progress->context))
            progress->report(progress->context, frames,
                             packing->reader ? reader_fraction(packing->reader, done) : -1);
    }
    pipeline_stop(pipeline);
    return next == NEXT_END;
}

static bool start(Packing *packing, Output *output, Error *error) {
    const PackOptions *options = packing->options;
    PackSummary plan = {.compression = options->compression,
                        .layout = options->layout,
                        .part = options->part,
                        .inputs = (const char **)options->inputs,
                        .input_count = options->input_count};
    if (options->repacks)
        packing->repacked = pack_source_open_as_is(&packing->data, error);
    else
        packing->reader = reader_open(&packing->data, error);
    return (packing->reader || packing->repacked) &&
           pack_writer_open(&packing->writer, output, &plan, options->shard_bytes,
                            &packing->totals->shards, options->data.budget, error);
}

static bool finish(Packing *packing, Error *error) {
    const Choice *choice = packing->options->choice;
    PackTotals *totals = packing->totals;
    totals->groups = grouper_group_count(&packing->grouper);
    totals->types = packing->grouper.catalog.type_count;
    if (choice && packing->frames_grouped != choice->frame_count)
        return inputs_changed(packing, error);
    if (totals->atoms == 0)
        return FAIL(error, "%s: the systems hold no atoms in any frame", packing->data.inputs[0]);
    return pack_writer_finish(&packing->writer, error);
}

ReaderOptions pack_reader_options(const ReaderOptions *data) {
    ReaderOptions options = *data;
    options.arrays = NULL;
    options.batch_atoms = INT32_MAX;
    options.batch_bytes = BATCH_BYTES;
    return options;
}

bool pack_systems(const PackOptions *options, Output *output, PackTotals *totals, Error *error) {
    Budget *budget = options->data.budget;
    Packing *packing = calloc(1, sizeof *packing);
    if (!packing)
        return FAIL_NO_MEMORY(error);

    size_t room = budget_left(budget);
    packing->options = options;
    packing->totals = totals;
    packing->open_limit =
        CLAMP(MIN(budget->limit / 4, options->shard_bytes), BATCH_BYTES, OPEN_SET_BYTES);
    int affordable = (int)MIN((room - MIN(room, packing->open_limit)) / THREAD_BYTES, MAX_THREADS);
    packing->data = pack_reader_options(&options->data);
    packing->data.threads = CLAMP(affordable, 1, options->data.threads);
    grouper_init(&packing->grouper, options->layout, packing->open_limit, options->shard_bytes,
                 budget);
    for (int i = 0; i < MAX_THREADS; i++)
        packing->encoders[i].compression = options->compression;
    for (int i = 0; i < COUNT_OF(packing->items); i++)
        packing->items[i].batch.arena = (Arena){.budget = budget, .block_bytes = MIB};

    // The writer has a compressor too.
    const size_t encoder_bytes = (packing->data.threads + 1) * ENCODER_BYTES;
    const bool charged = budget_charge(budget, encoder_bytes, error);
    bool ok = charged && start(packing, output, error) && run_pipeline(packing, output, error) &&
              finish(packing, error);
    totals->needs_standard_layout = packing->needs_standard_layout;

    if (packing->repacked)
        packing->repacked->close(packing->repacked);
    reader_close(packing->reader);
    pack_writer_close(&packing->writer);
    grouper_free(&packing->grouper);
    for (int i = 0; i < MAX_THREADS; i++)
        encoder_free(&packing->encoders[i]);
    for (int i = 0; i < COUNT_OF(packing->items); i++)
        arena_free(&packing->items[i].batch.arena);
    free(packing);
    budget_refund(budget, charged ? encoder_bytes : 0);
    return ok;
}
