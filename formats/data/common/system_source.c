// A pipeline of its own finds and scans systems ahead of the reader, a few at a time. The reader
// then only cuts batches, and large .npy files are read range by range when a batch loads.
#include "formats/data/common/system_source.h"

#include "base/util.h"
#include "formats/data/common/set_span.h"
#include "formats/data/common/system_hash.h"
#include "formats/data/common/system_record.h"

#include <math.h>

#include <stdlib.h>
#include <string.h>

enum { MAX_SCAN_THREADS = 16, MAX_BUSY_THREADS = 8, READS_PER_THREAD = 4 };
#define SCAN_THREAD_BYTES (32 * MIB) // of the free budget: what it finds takes little of that

typedef struct {
    DataSource source;
    SystemFinder *finder;
    FoundSystems slots[2 * MAX_SCAN_THREADS];
    Pipeline *pipeline;
    Arena arena;
    Names told;
    bool complete;

    // The next frame to put into a batch.
    FoundSystems *found;
    int system, set;
    int64_t set_frame, system_frame;
    bool system_begun;
} SystemSource;

static Next find(void *context, void *item, size_t *bytes, Error *error) {
    (void)bytes;
    SystemFinder *finder = context;
    FoundSystems *found = item;
    arena_reset(&found->arena, finder->waits ? MIB : 4 * MIB);
    *found = (FoundSystems){.arena = found->arena, .notes.arena = &found->arena};
    Next next = finder->find(finder, found, error);
    bool empty = !found->count && !found->stored_count && !found->notes.count;
    return next == NEXT_END && !empty ? NEXT_READY : next;
}

static bool hash_systems(FoundSystems *found, Error *error) {
    found->hashes = ARENA_ARRAY(&found->arena, DataHash, found->count, error);
    for (int i = 0; found->hashes && i < found->count; i++)
        if (!system_hash(&found->systems[i], &found->arena, &found->hashes[i], error))
            return false;
    return found->hashes != NULL;
}

static bool scan(void *context, void *item, Worker *worker, Error *error) {
    (void)worker;
    SystemFinder *finder = context;
    FoundSystems *found = item;
    if (!finder->scan(finder, found, error))
        return false;
    if (finder->options->arrays)
        return !finder->options->partition || hash_systems(found, error);
    found->records = ARENA_ARRAY(&found->arena, Blob, found->count, error);
    for (int i = 0; found->records && i < found->count; i++)
        if (!system_record_encode(&found->systems[i], &found->arena, &found->records[i], error))
            return false;
    return found->records != NULL;
}

static bool load_batch(Batch *batch, Error *error) {
    const PendingSpan *pending = batch->pending;
    for (int i = 0; i < batch->span_count; i++)
        if (!set_span_load(&batch->spans[i], &pending[i], &batch->arena, error))
            return false;
    return true;
}

static bool add_span(SystemSource *source, const System *system, int frames, size_t frame_bytes,
                     Batch *batch, Error *error) {
    const SystemSet *set = &system->sets[source->set];
    const Partition *partition = source->finder->options->partition;
    Arena *arena = &batch->arena;
    Span span;
    PendingSpan *pending =
        arena_grow(arena, batch->pending, batch->span_count, sizeof *pending, error);
    if (!pending || !set_span_lay_out(system, set, source->set_frame, frames, arena, &span,
                                      &pending[batch->span_count], error))
        return false;
    batch->pending = pending;
    span.system = source->source.system_count - 1;
    span.path = arena_copy(arena, system->relative_path, strlen(system->relative_path) + 1, error);
    span.location = source->finder->options->inputs[system->input];
    span.first_frame = source->system_frame;
    span.position = partition ? partition->mark.frames : 0;
    // About what the span takes for each type: in `present`, and for a name and its pointer.
    enum { TYPE_BYTES = 4, NAME_BYTES = 24 };
    size_t overhead =
        (TYPE_BYTES + (system->type_names ? NAME_BYTES : 0)) * (size_t)span.type_count +
        set->array_count * (sizeof(NpyFile) + strlen(system->path));
    return span.path && source_add_span(batch, &span, frames * frame_bytes + overhead, error);
}

// As partition_next_run, for selected frames of one set.
static bool is_own(const SystemSource *source, const System *system, int64_t *frames) {
    Partition *partition = source->finder->options->partition;
    if (!partition->portion_left) {
        const Span portion = {
            .system = source->source.system_count - 1,
            .path = system->relative_path,
            .first_frame = source->system_frame,
            .frames = (int)MIN(*frames, partition_portion_frames(partition, system->atoms)),
            .atoms = system->atoms};
        partition_add_frames(partition, portion.frames, portion.atoms);
        partition_add_work(partition, portion);
        partition_deal(partition);
    }
    return partition_next_run(partition, frames);
}

// Adds as many of the set's next frames as fit, or passes over some that are not to be read.
static bool take_frames(SystemSource *source, const System *system, Batch *batch, Error *error) {
    const ReaderOptions *options = source->finder->options;
    const SystemSet *set = &system->sets[source->set];
    size_t frame_bytes = set->frame_bytes + (system->mixed ? system->atoms * sizeof(int32_t) : 0);
    int64_t room =
        MIN(DIVIDE_UP(options->batch_atoms - batch->atoms, system->atoms),
            (int64_t)DIVIDE_UP(options->batch_bytes - batch->bytes, MAX(frame_bytes, 1)));
    int64_t frames = set->frames - source->set_frame;
    bool selected = finder_selects_run(source->finder, system, source->system_frame, &frames);
    bool wanted = selected && (!options->partition || is_own(source, system, &frames));
    frames = wanted ? MIN(frames, room) : frames;
    if ((wanted && !add_span(source, system, (int)frames, frame_bytes, batch, error)) ||
        (selected && options->partition && !partition_pass(options->partition, frames, error)))
        return false;
    source->set_frame += frames;
    source->system_frame += frames;
    batch->source_size +=
        llround((double)set->coord_file_bytes * (double)frames / (double)set->frames);
    return true;
}

static bool pass_on_notes(SystemSource *source, const Names *notes, Error *error) {
    const ReaderOptions *options = source->finder->options;
    for (const Name *note = notes->names; note && note < notes->names + notes->count; note++) {
        NoteKind kind = (NoteKind)note->text[0];
        if (kind == NOTE_UNSTORED || kind == NOTE_WARNING) {
            if (names_find(&source->told, note->text) >= 0)
                continue;
            if (names_add(&source->told, note->text, error) < 0)
                return false;
        }
        source_tell(options,
                    kind == NOTE_BROKEN    ? options->broken
                    : kind == NOTE_WARNING ? options->warn
                                           : options->skipped,
                    note->text + 1);
    }
    return true;
}

static bool begin_system(SystemSource *source, const System *system, Batch *batch, Error *error) {
    const ReaderOptions *options = source->finder->options;
    source->system_begun = true;
    source->source.system_count++;
    if (options->partition)
        partition_note_system(options->partition, source->found->hashes[source->system]);
    for (int i = 0; i < system->skipped_count; i++)
        source_tell(options, options->skipped, system->skipped[i]);
    if (!source->found->records)
        return true;
    Blob record = source->found->records[source->system];
    record.data = arena_copy(&batch->arena, record.data, record.size, error);
    batch->bytes += record.size;
    return record.data && ARENA_PUSH(&batch->arena, batch->system_records,
                                     batch->system_record_count, record, error);
}

// Moves on within what was found: begins or ends a system or a set, or takes frames.
static bool advance(SystemSource *source, Batch *batch, Error *error) {
    const System *system = &source->found->systems[source->system];
    if (!source->system_begun)
        return begin_system(source, system, batch, error);
    if (source->set == system->set_count) {
        source->system++;
        source->system_begun = false;
        source->set = 0;
        source->system_frame = 0;
    } else if (source->set_frame == system->sets[source->set].frames) {
        source->set++;
        source->set_frame = 0;
    } else {
        return take_frames(source, system, batch, error);
    }
    return true;
}

static Next next_batch(DataSource *base, Batch *batch, Error *error) {
    SystemSource *source = (SystemSource *)base;
    batch->load = load_batch;
    while (!source_batch_is_full(source->finder->options, batch)) {
        if (source->found && source->system < source->found->count) {
            if (!advance(source, batch, error))
                return NEXT_FAILED;
            continue;
        }
        void *item = NULL;
        Next next = pipeline_take(source->pipeline, &item, error);
        source->found = next == NEXT_READY ? item : NULL;
        source->system = 0;
        source->complete = next == NEXT_END;
        if (next != NEXT_READY)
            return next == NEXT_END && batch->bytes ? NEXT_READY : next;
        if (!pass_on_notes(source, &source->found->notes, error))
            return NEXT_FAILED;
    }
    return NEXT_READY;
}

static void close_source(DataSource *base) {
    SystemSource *source = (SystemSource *)base;
    pipeline_stop(source->pipeline);
    source->finder->close(source->finder, source->complete);
    for (int i = 0; i < COUNT_OF(source->slots); i++)
        arena_free(&source->slots[i].arena);
    arena_free(&source->arena);
    free(source);
}

static int count_threads(const SystemFinder *finder) {
    const ReaderOptions *options = finder->options;
    int wanted = finder->waits ? MIN(READS_PER_THREAD * options->threads, MAX_SCAN_THREADS)
                               : MIN(options->threads, MAX_BUSY_THREADS);
    size_t affordable = options->budget ? budget_left(options->budget) / SCAN_THREAD_BYTES : 1;
    return (int)CLAMP(affordable, 1, (size_t)wanted);
}

DataSource *system_source_open(SystemFinder *finder, Error *error) {
    static const Step STEPS[] = {{.run = scan}};
    Budget *budget = finder->options->budget;
    SystemSource *source = calloc(1, sizeof *source);
    if (!source) {
        finder->close(finder, false);
        error_no_memory(error);
        return NULL;
    }
    source->source = (DataSource){.next = next_batch, .close = close_source};
    source->finder = finder;
    source->arena.budget = budget;
    source->told.arena = &source->arena;
    for (int i = 0; i < COUNT_OF(source->slots); i++)
        source->slots[i].arena = (Arena){.budget = budget, .block_bytes = 128 * KIB};
    int threads = count_threads(finder);
    PipelineSpec spec = {.context = finder,
                         .produce = find,
                         .steps = STEPS,
                         .step_count = COUNT_OF(STEPS),
                         .items = source->slots,
                         .item_size = sizeof(FoundSystems),
                         .slots = 2 * threads,
                         .threads = threads,
                         .capacity = budget_share(budget ? budget->limit : SIZE_MAX),
                         .arena = &source->slots->arena};
    source->pipeline = pipeline_start(&spec, error);
    if (source->pipeline)
        return &source->source;
    close_source(&source->source);
    return NULL;
}
