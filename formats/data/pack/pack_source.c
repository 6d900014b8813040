#include "formats/data/pack/pack_source.h"

#include "base/util.h"
#include "formats/data/common/system_record.h"
#include "formats/data/pack/pack_order.h"

#include <stdlib.h>
#include <string.h>

enum { SIZE_PER_ATOM = 12 }; // what float32 coordinates take in a tree

typedef struct {
    DataSource source;
    const ReaderOptions *options;
    const PackSelection *selection; // may be NULL
    int input;
    PackFile pack;

    // Only if all arrays are read.
    bool as_is;
    PackOrder order;
    Arena scratch;
    int64_t systems_begun;
} PackSource;

// A set whose chunks are read but not decoded.
typedef struct PendingSet {
    struct PendingSet *next;
    StoredSet stored;
    int first_span;
} PendingSet;

static bool load_sets(Batch *batch, Error *error) {
    for (PendingSet *set = batch->pending; set; set = set->next) {
        if (!stored_set_decode(&set->stored, &batch->arena, error))
            return false;
        Span *span = &batch->spans[set->first_span];
        for (int row = 0; row < set->stored.info.frames; row += span++->frames)
            if (!stored_set_fill(&set->stored, row, &batch->arena, span, error))
                return false;
    }
    return true;
}

// The batch may outlive the pack. Spans in a row share one copy of the same names.
static bool add_span(Batch *batch, Span *span, const char *const **last_names, size_t bytes,
                     Error *error) {
    if (span->type_names && span->type_names == *last_names) {
        span->type_names = batch->spans[batch->span_count - 1].type_names;
    } else if ((*last_names = span->type_names)) {
        span->type_names = source_copy_names(&batch->arena, *last_names, span->type_count, error);
        if (!span->type_names)
            return false;
    }
    batch->source_size += (int64_t)span->frames * span->atoms * SIZE_PER_ATOM;
    return source_add_span(batch, span, bytes, error);
}

// All of a stored run is read, but only its selected frames are worked on.
static void add_to_portion(const PackSource *source, Span span) {
    Partition *partition = source->options->partition;
    const PackSelection *selection = source->selection;
    partition_add_frames(partition, span.frames, span.atoms);
    if (selection && !pack_selection_has(selection, span.origin, span.path))
        return;
    for (int64_t left = span.frames, frames; left > 0; left -= frames, span.first_frame += frames) {
        frames = left;
        if (selection && !pack_selection_next_run(selection, &span, span.first_frame, &frames))
            continue;
        span.frames = (int)frames;
        partition_add_work(partition, span);
    }
}

// As pack_file_next_set, but passes over the sets of other parts. Each set is a portion.
static Next next_own_set(PackSource *source, Batch *batch, SetInfo *info, Error *error) {
    Partition *partition = source->options->partition;
    for (ArenaMark mark = batch->arena.top;; arena_rewind(&batch->arena, mark)) {
        Next next = pack_file_next_set(&source->pack, &batch->arena, info, error);
        if (next != NEXT_READY || !partition)
            return next;
        const GroupInfo *group = &info->group_info;
        const int atoms = group->atoms;
        for (const Run *run = info->runs; run < info->runs + info->run_count; run++)
            add_to_portion(source, (Span){.origin = group->input,
                                          .system = run->system,
                                          .path = run->path,
                                          .first_frame = run->first_frame,
                                          .frames = run->frames,
                                          .atoms = atoms});
        partition_deal(partition);
        bool own = partition_next_run(partition, &(int64_t){info->frames});
        if (!partition_pass(partition, info->frames, error))
            return NEXT_FAILED;
        if (own)
            return NEXT_READY;
        batch->source_size += (int64_t)info->frames * atoms * SIZE_PER_ATOM;
    }
}

static Next next_sets(DataSource *base, Batch *batch, Error *error) {
    PackSource *source = (PackSource *)base;
    const char *const *names = NULL;
    const Partition *partition = source->options->partition;
    batch->load = load_sets;
    for (PendingSet *last = NULL; !source_batch_is_full(source->options, batch);) {
        SetInfo info;
        Next next = next_own_set(source, batch, &info, error);
        if (next != NEXT_READY)
            return next == NEXT_END && last ? NEXT_READY : next;
        PendingSet *set = ARENA_ZEROED(&batch->arena, PendingSet, 1, error);
        if (!set || !stored_set_read(&source->pack, &info, source->options, &batch->arena,
                                     &set->stored, error))
            return NEXT_FAILED;
        set->first_span = batch->span_count;
        batch->bytes += set->stored.bytes;
        for (int i = 0; i < info.run_count; i++) {
            Span span = stored_set_span(&set->stored, &info.runs[i]);
            span.origin = span.input;
            span.input = source->input;
            span.position = partition ? partition->mark.frames - info.frames : 0;
            if (!add_span(batch, &span, &names, 0, error))
                return NEXT_FAILED;
        }
        if (last)
            last->next = set;
        else
            batch->pending = set;
        last = set;
    }
    return NEXT_READY;
}

// Makes a system of one of the pack's inputs a system of the pack as an input.
static bool rebase(PackSource *source, int *input, const char **path, Error *error) {
    if (source->as_is)
        return true;
    *path = pack_file_full_path(&source->pack, *input, *path, &source->scratch, error);
    *input = source->input;
    return *path != NULL;
}

static bool name_record_types(PackSource *source, System *system, Error *error) {
    const Names *given = source->options->type_map;
    if (system->type_names || !given->count)
        return true;
    system->type_names = ARENA_ARRAY(&source->scratch, const char *, given->count, error);
    for (system->type_count = 0; system->type_names && system->type_count < given->count;
         system->type_count++)
        system->type_names[system->type_count] = given->names[system->type_count].text;
    return system->type_names != NULL;
}

static bool begin_system(PackSource *source, Batch *batch, Error *error) {
    System system;
    Blob record;
    Next next = pack_file_next_system(&source->pack, &source->scratch, &system, error);
    if (next != NEXT_READY)
        return next == NEXT_END && pack_file_damaged(source->pack.name, error);
    if (!rebase(source, &system.input, &system.relative_path, error) ||
        !name_record_types(source, &system, error) ||
        !system_record_encode(&system, &batch->arena, &record, error))
        return false;
    source->systems_begun++;
    batch->bytes += record.size;
    return ARENA_PUSH(&batch->arena, batch->system_records, batch->system_record_count, record,
                      error);
}

// Moves all that the span points to, except the type names, into the arena.
static bool copy_span(Span *span, Arena *arena, size_t *bytes, Error *error) {
    *bytes = (size_t)(span->same_types ? 1 : span->frames) * span->atoms * sizeof(int32_t);
    span->types = arena_copy(arena, span->types, *bytes, error);
    span->path = arena_printf(arena, error, "%s", span->path);
    span->present = arena_copy(arena, span->present, span->present_count * sizeof(int32_t), error);
    span->arrays = arena_copy(arena, span->arrays, span->array_count * sizeof(Array), error);
    bool ok = span->types && span->path && span->present && span->arrays;
    for (int i = 0; ok && i < span->array_count; i++) {
        Array *array = &span->arrays[i];
        *bytes += span->frames * array_row_bytes(array);
        array->data = arena_copy(arena, array->data, span->frames * array_row_bytes(array), error);
        array->name = arena_printf(arena, error, "%s", array->name);
        ok = array->data && array->name;
    }
    return ok;
}

static Next next_systems(DataSource *base, Batch *batch, Error *error) {
    PackSource *source = (PackSource *)base;
    PackOrder *order = &source->order;
    const char *const *names = NULL;
    while (!source_batch_is_full(source->options, batch)) {
        Span span;
        size_t bytes = 0;
        bool ended = pack_order_ended(order);
        int64_t due = ended ? base->system_count : pack_order_system(order) + 1;
        arena_reset(&source->scratch, MIB);
        if (source->systems_begun < due) {
            if (!begin_system(source, batch, error))
                return NEXT_FAILED;
        } else if (ended) {
            return batch->bytes ? NEXT_READY : NEXT_END;
        } else if (pack_order_next(order, INT32_MAX, &span, error) != NEXT_READY ||
                   !rebase(source, &span.input, &span.path, error) ||
                   !copy_span(&span, &batch->arena, &bytes, error) ||
                   !add_span(batch, &span, &names, bytes, error)) {
            return NEXT_FAILED;
        }
    }
    return NEXT_READY;
}

static void close_source(DataSource *base) {
    PackSource *source = (PackSource *)base;
    pack_order_close(&source->order);
    pack_file_close(&source->pack);
    arena_free(&source->scratch);
    free(source);
}

DataSource *pack_source_open(const ReaderOptions *options, int input,
                             const PackSelection *selection, Error *error) {
    PackSource *source = calloc(1, sizeof *source);
    if (!source) {
        error_no_memory(error);
        return NULL;
    }
    source->options = options;
    source->input = input;
    source->selection = selection;
    source->scratch.budget = options->budget;
    if (!pack_file_open(&source->pack, options->inputs[input], options->budget, error) ||
        !pack_file_name_types(&source->pack, options->type_map, error) ||
        (!options->arrays && !pack_order_open(&source->order, &source->pack, error))) {
        close_source(&source->source);
        return NULL;
    }
    if (options->partition)
        partition_note(options->partition, source->pack.head.hash);
    source->source = (DataSource){.next = options->arrays ? next_sets : next_systems,
                                  .close = close_source,
                                  .system_count = source->pack.summary.systems};
    return &source->source;
}

DataSource *pack_source_open_as_is(const ReaderOptions *options, Error *error) {
    DataSource *source = pack_source_open(options, 0, NULL, error);
    if (source)
        ((PackSource *)source)->as_is = true;
    return source;
}

int64_t pack_source_size(const PackFile *pack) {
    double atoms = 0;
    for (int i = 0; i < pack->summary.group_count; i++) {
        GroupInfo group = summary_group(&pack->summary, i);
        atoms += (double)group.frames * group.atoms;
    }
    return atoms < 1e15 ? (int64_t)atoms * SIZE_PER_ATOM : 0;
}
