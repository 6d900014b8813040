#include "formats/pack/pack_source.h"

#include "formats/pack/pack_file.h"

#include <stdlib.h>
#include <string.h>

enum { WORK_PER_ATOM = 12 }; // what float32 coordinates take in a tree

typedef struct {
    Source source;
    const ReaderOptions *options;
    int input;
    PackFile pack;
    const char **type_names; // NULL if the types have only numbers
    int type_count;
} PackSource;

// A set whose chunks are read but not decoded. The first array is the types.
typedef struct PendingSet {
    struct PendingSet *next;
    SetInfo info;
    Compression compression;
    Array *arrays;
    Chunk *chunks;
    int array_count;
    int first_span;
} PendingSet;

static bool check_span(const Span *span, Error *error) {
    for (size_t i = 0; i < (size_t)span->frames * span->atoms; i++)
        if (span->types[i] < PADDING_TYPE || span->types[i] >= span->type_count) {
            error_set(error, "type %d is out of range", span->types[i]);
            return span_blame(span, (int)(i / span->atoms), error);
        }
    for (int i = 0; i < span->array_count; i++) {
        int frame = 0;
        if (!source_check_values(span, &span->arrays[i], &frame, error)) {
            error_prefix(error, "%s", span->arrays[i].name);
            return span_blame(span, frame, error);
        }
    }
    return true;
}

static bool load_set(Batch *batch, PendingSet *set, Error *error) {
    Span *spans = &batch->spans[set->first_span];
    for (int i = 0; i < set->array_count; i++) {
        char path[PACK_PATH_SIZE];
        Array *array = &set->arrays[i];
        array->data = chunk_decode(set->compression, &set->chunks[i],
                                   set->info.frames * array_row_bytes(array),
                                   number_size(array->type), &batch->arena, error);
        if (!array->data)
            return FAIL_IN(error, "%s: %s", spans->location,
                           set_path(path, &set->info, array->name));
    }
    for (Span *span = spans; span < spans + set->info.run_count; span++) {
        span->types = set->arrays[0].data;
        span->array_count = set->array_count - 1;
        span->arrays =
            arena_copy(&batch->arena, set->arrays + 1, span->array_count * sizeof(Array), error);
        if (!span->arrays || !check_span(span, error))
            return false;
        size_t row_bytes = span->atoms * sizeof(int32_t);
        span->same_types =
            memcmp(span->types, span->types + span->atoms, (span->frames - 1) * row_bytes) == 0;
        if (!span_find_present(span, &batch->arena, error))
            return false;
        for (Array *array = set->arrays; array < set->arrays + set->array_count; array++)
            array->data = (const char *)array->data + span->frames * array_row_bytes(array);
    }
    return true;
}

static bool load_batch(Batch *batch, Error *error) {
    for (PendingSet *set = batch->pending; set; set = set->next)
        if (!load_set(batch, set, error))
            return false;
    return true;
}

static bool read_chunks(PackSource *source, PendingSet *set, Batch *batch, Error *error) {
    const GroupInfo *group = &source->pack.summary.groups[set->info.group];
    Arena *arena = &batch->arena;
    set->arrays = ARENA_ARRAY(arena, Array, group->array_count, error);
    set->chunks = ARENA_ARRAY(arena, Chunk, group->array_count, error);
    if (!set->arrays || !set->chunks)
        return false;
    for (int i = 0; i < group->array_count; i++) {
        if (i > 0 && !source_wants(source->options, group->arrays[i].name))
            continue;
        Chunk *chunk = &set->chunks[set->array_count];
        Array *array = &set->arrays[set->array_count++];
        *array = group->arrays[i];
        array->name = arena_printf(arena, error, "%s", array->name);
        if (!array->name || !pack_file_read(&source->pack, &set->info, i, arena, chunk, error))
            return false;
        batch->bytes += chunk->stored.size + set->info.frames * array_row_bytes(array);
    }
    return true;
}

static bool add_spans(PackSource *source, const PendingSet *set, const char **names, Batch *batch,
                      Error *error) {
    const GroupInfo *group = &source->pack.summary.groups[set->info.group];
    for (const Run *run = set->info.runs; run < set->info.runs + set->info.run_count; run++) {
        Span span = {.input = source->input,
                     .system = run->system,
                     .path = run->path,
                     .location = source->pack.file.name,
                     .first_frame = run->first_frame,
                     .frames = run->frames,
                     .atoms = group->atoms,
                     .periodic = group->periodic,
                     .type_names = names,
                     .type_count = source->type_count};
        if (!source_add_span(batch, &span, 0, error))
            return false;
    }
    batch->work += (int64_t)set->info.frames * group->atoms * WORK_PER_ATOM;
    return true;
}

static Next next_batch(Source *base, Batch *batch, Error *error) {
    PackSource *source = (PackSource *)base;
    const char **names = NULL;
    if (source->type_names) {
        names = source_copy_names(&batch->arena, source->type_names, source->type_count, error);
        if (!names)
            return NEXT_FAILED;
    }
    batch->load = load_batch;
    for (PendingSet *last = NULL; !source_batch_is_full(source->options, batch);) {
        PendingSet *set = ARENA_ZEROED(&batch->arena, PendingSet, 1, error);
        if (!set)
            return NEXT_FAILED;
        Next next = pack_file_next_set(&source->pack, &batch->arena, &set->info, error);
        if (next != NEXT_READY)
            return next == NEXT_END && last ? NEXT_READY : next;
        set->compression = source->pack.summary.compression;
        set->first_span = batch->span_count;
        if (!read_chunks(source, set, batch, error) || !add_spans(source, set, names, batch, error))
            return NEXT_FAILED;
        if (last)
            last->next = set;
        else
            batch->pending = set;
        last = set;
    }
    return NEXT_READY;
}

static void close_source(Source *source) {
    pack_file_close(&((PackSource *)source)->pack);
    free(source);
}

static bool name_types(PackSource *source, Error *error) {
    const PackSummary *summary = &source->pack.summary;
    const Names *given = source->options->type_map;
    bool named = summary_has_names(summary);
    source->type_count = summary->type_count;
    if (!named && !given->count)
        return true;
    if (!named && given->count < summary->type_count)
        return FAIL(error, "%s has types 0 to %d, but --type-map names only %d",
                    source->pack.file.name, summary->type_count - 1, given->count);
    source->type_names = ARENA_ARRAY(&source->pack.arena, const char *, source->type_count, error);
    for (int i = 0; source->type_names && i < source->type_count; i++)
        source->type_names[i] = named ? summary->types[i].name : given->names[i].text;
    return source->type_names != NULL;
}

Source *pack_source_open(const ReaderOptions *options, int input, Error *error) {
    PackSource *source = calloc(1, sizeof *source);
    if (!source) {
        error_set(error, "out of host memory");
        return NULL;
    }
    source->options = options;
    source->input = input;
    if (!pack_file_open(&source->pack, options->inputs[input], options->budget, error) ||
        !name_types(source, error)) {
        close_source(&source->source);
        return NULL;
    }
    source->source = (Source){next_batch, close_source, source->pack.summary.systems};
    return &source->source;
}

bool pack_source_work(const char *path, int64_t *work, Error *error) {
    PackFile pack;
    bool ok = pack_file_open(&pack, path, NULL, error);
    double atoms = 0;
    for (int i = 0; ok && i < pack.summary.group_count; i++)
        atoms += (double)pack.summary.groups[i].frames * pack.summary.groups[i].atoms;
    *work = atoms < 1e15 ? (int64_t)atoms * WORK_PER_ATOM : 0;
    pack_file_close(&pack);
    return ok;
}
