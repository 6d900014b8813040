// A pipeline of its own finds and scans systems ahead of the reader, a bundle at a time. The reader
// then only cuts batches, and large .npy files are read range by range when a batch loads.
#include "formats/data/common/system_source.h"

#include "base/util.h"
#include "formats/data/common/set_span.h"
#include "formats/data/common/system_hash.h"
#include "formats/data/pack/system_record.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SCAN_THREADS = 16, MAX_BUSY_THREADS = 8, READS_PER_THREAD = 4 };
#define SCAN_THREAD_BYTES (32 * MIB) // of the free budget: its bundles take a small share of that
#define CHECKED_BYTES (256 * KIB)    // at a time

typedef struct {
    Source source;
    Finder *finder;
    Bundle bundles[2 * MAX_SCAN_THREADS];
    Pipeline *pipeline;
    Arena arena;
    Names said;
    bool complete;

    // The next frame to hand out.
    Bundle *bundle;
    int system, set;
    int64_t set_frame, system_frame;
    bool system_begun;
} SystemSource;

bool finder_selects(const Finder *finder, int input, const char *relative_path) {
    const ReaderOptions *options = finder->options;
    return selection_has_system(options->selection, options->origins[input], relative_path);
}

static bool selects_run(const ReaderOptions *options, const System *system, int64_t first,
                        int64_t *frames) {
    return selection_next_run(options->selection, options->origins[system->input],
                              system->relative_path, first, frames);
}

bool bundle_note(Bundle *bundle, NoteKind kind, Error *error, const char *format, ...) {
    char text[1 + sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    text[0] = (char)kind;
    vsnprintf(text + 1, sizeof text - 1, format, arguments);
    va_end(arguments);
    return names_add(&bundle->notes, text, error) >= 0;
}

bool bundle_reject(const Finder *finder, Bundle *bundle, Error *error) {
    return finder->options->skip_bad && error->code != ERROR_OUT_OF_MEMORY &&
           bundle_note(bundle, NOTE_BROKEN, error, "%s", error->message);
}

bool bundle_add_folder(const Finder *finder, Bundle *bundle, const System *system, Error *error) {
    if (!finder_selects(finder, system->input, system->relative_path))
        return true;
    Arena *arena = &bundle->arena;
    System copy = {.input = system->input,
                   .path = arena_printf(arena, error, "%s", system->path),
                   .relative_path = arena_printf(arena, error, "%s", system->relative_path)};
    return copy.path && copy.relative_path &&
           listing_copy(&system->listing, arena, &copy.listing, error) &&
           ARENA_PUSH(arena, bundle->systems, bundle->count, copy, error);
}

// Reads all frames once beforehand, so that none is handed out if a later one is bad.
static bool check_frames(const System *system, const ReaderOptions *options, Arena *arena,
                         Error *error) {
    ArenaMark mark = arena->top;
    int64_t before = 0;
    bool ok = true;
    for (const SystemSet *set = system->sets; set < system->sets + system->set_count; set++) {
        int64_t step = (int64_t)DIVIDE_UP(CHECKED_BYTES, MAX(set->frame_bytes, 1));
        for (int64_t first = 0, frames; ok && first < set->frames; first += frames) {
            Span span;
            PendingSpan pending;
            frames = MIN(step, set->frames - first);
            if (selects_run(options, system, before + first, &frames))
                ok = set_span_lay_out(system, set, first, (int)frames, arena, &span, &pending,
                                      error) &&
                     set_span_load(&span, &pending, arena, error);
            arena_rewind(arena, mark);
        }
        before += set->frames;
    }
    return ok;
}

bool bundle_scan_folders(const Finder *finder, SystemStorage *storage, Bundle *bundle,
                         Error *error) {
    const ReaderOptions *options = finder->options;
    int sound = 0;
    for (System *system = bundle->systems; system < bundle->systems + bundle->count; system++) {
        if (system_scan(system, storage, options, &bundle->arena, error) &&
            (!options->skip_bad || check_frames(system, options, &bundle->arena, error)))
            bundle->systems[sound++] = *system;
        else if (!bundle_reject(finder, bundle, error))
            return false;
    }
    bundle->count = sound;
    return true;
}

static Next find(void *context, void *item, size_t *bytes, Error *error) {
    (void)bytes;
    Finder *finder = context;
    Bundle *bundle = item;
    arena_reset(&bundle->arena, finder->waits ? MIB : 4 * MIB);
    *bundle = (Bundle){.arena = bundle->arena, .notes.arena = &bundle->arena};
    Next next = finder->find(finder, bundle, error);
    bool empty = !bundle->count && !bundle->found_count && !bundle->notes.count;
    return next == NEXT_END && !empty ? NEXT_READY : next;
}

static bool hash_systems(Bundle *bundle, Error *error) {
    bundle->hashes = ARENA_ARRAY(&bundle->arena, DataHash, bundle->count, error);
    for (int i = 0; bundle->hashes && i < bundle->count; i++)
        if (!system_hash(&bundle->systems[i], &bundle->arena, &bundle->hashes[i], error))
            return false;
    return bundle->hashes != NULL;
}

static bool scan(void *context, void *item, Worker *worker, Error *error) {
    (void)worker;
    Finder *finder = context;
    Bundle *bundle = item;
    if (!finder->scan(finder, bundle, error))
        return false;
    if (finder->options->arrays)
        return !finder->options->share || hash_systems(bundle, error);
    bundle->records = ARENA_ARRAY(&bundle->arena, Blob, bundle->count, error);
    for (int i = 0; bundle->records && i < bundle->count; i++)
        if (!system_record_encode(&bundle->systems[i], &bundle->arena, &bundle->records[i], error))
            return false;
    return bundle->records != NULL;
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
    const Share *share = source->finder->options->share;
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
    span.position = share ? share->mark.frames : 0;
    size_t overhead = (system->type_names ? 28 : 4) * (size_t)span.type_count +
                      set->array_count * (sizeof(NpyFile) + strlen(system->path));
    return span.path && source_add_span(batch, &span, frames * frame_bytes + overhead, error);
}

// As share_next_run, for selected frames of one set.
static bool is_own(const SystemSource *source, const System *system, int64_t *frames) {
    Share *share = source->finder->options->share;
    if (!share->piece_left) {
        share_add(share,
                  (Span){.system = source->source.system_count - 1,
                         .path = system->relative_path,
                         .first_frame = source->system_frame,
                         .frames = (int)MIN(*frames, share_piece_frames(share, system->atoms)),
                         .atoms = system->atoms});
        share_deal(share);
    }
    return share_next_run(share, frames);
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
    bool selected = selects_run(options, system, source->system_frame, &frames);
    bool wanted = selected && (!options->share || is_own(source, system, &frames));
    frames = wanted ? MIN(frames, room) : frames;
    if ((wanted && !add_span(source, system, (int)frames, frame_bytes, batch, error)) ||
        (selected && options->share && !share_pass(options->share, frames, error)))
        return false;
    source->set_frame += frames;
    source->system_frame += frames;
    batch->work += llround((double)set->coord_file_bytes * (double)frames / (double)set->frames);
    return true;
}

static bool pass_on_notes(SystemSource *source, const Names *notes, Error *error) {
    const ReaderOptions *options = source->finder->options;
    for (const Name *note = notes->names; note && note < notes->names + notes->count; note++) {
        NoteKind kind = (NoteKind)note->text[0];
        if (kind == NOTE_UNSTORED || kind == NOTE_WARNING) {
            if (names_find(&source->said, note->text) >= 0)
                continue;
            if (names_add(&source->said, note->text, error) < 0)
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
    if (options->share)
        share_note_system(options->share, source->bundle->hashes[source->system]);
    for (int i = 0; i < system->skipped_count; i++)
        source_tell(options, options->skipped, system->skipped[i]);
    if (!source->bundle->records)
        return true;
    Blob record = source->bundle->records[source->system];
    record.data = arena_copy(&batch->arena, record.data, record.size, error);
    batch->bytes += record.size;
    return record.data && ARENA_PUSH(&batch->arena, batch->system_records,
                                     batch->system_record_count, record, error);
}

// Moves on within the current bundle: begins or ends a system or a set, or takes frames.
static bool advance(SystemSource *source, Batch *batch, Error *error) {
    const System *system = &source->bundle->systems[source->system];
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

static Next next_batch(Source *base, Batch *batch, Error *error) {
    SystemSource *source = (SystemSource *)base;
    batch->load = load_batch;
    while (!source_batch_is_full(source->finder->options, batch)) {
        if (source->bundle && source->system < source->bundle->count) {
            if (!advance(source, batch, error))
                return NEXT_FAILED;
            continue;
        }
        void *item = NULL;
        Next next = pipeline_take(source->pipeline, &item, error);
        source->bundle = next == NEXT_READY ? item : NULL;
        source->system = 0;
        source->complete = next == NEXT_END;
        if (next != NEXT_READY)
            return next == NEXT_END && batch->bytes ? NEXT_READY : next;
        if (!pass_on_notes(source, &source->bundle->notes, error))
            return NEXT_FAILED;
    }
    return NEXT_READY;
}

static void close_source(Source *base) {
    SystemSource *source = (SystemSource *)base;
    pipeline_stop(source->pipeline);
    source->finder->close(source->finder, source->complete);
    for (int i = 0; i < COUNT_OF(source->bundles); i++)
        arena_free(&source->bundles[i].arena);
    arena_free(&source->arena);
    free(source);
}

static int count_threads(const Finder *finder) {
    const ReaderOptions *options = finder->options;
    int wanted = finder->waits ? MIN(READS_PER_THREAD * options->threads, MAX_SCAN_THREADS)
                               : MIN(options->threads, MAX_BUSY_THREADS);
    size_t affordable = options->budget ? budget_left(options->budget) / SCAN_THREAD_BYTES : 1;
    return (int)CLAMP(affordable, 1, (size_t)wanted);
}

Source *system_source_open(Finder *finder, Error *error) {
    static const Step STEPS[] = {{.run = scan}};
    Budget *budget = finder->options->budget;
    SystemSource *source = calloc(1, sizeof *source);
    if (!source) {
        finder->close(finder, false);
        error_set(error, "out of host memory");
        return NULL;
    }
    source->source = (Source){.next = next_batch, .close = close_source};
    source->finder = finder;
    source->arena.budget = budget;
    source->said.arena = &source->arena;
    for (int i = 0; i < COUNT_OF(source->bundles); i++)
        source->bundles[i].arena = (Arena){.budget = budget, .block_bytes = 128 * KIB};
    int threads = count_threads(finder);
    PipelineSpec spec = {.context = finder,
                         .produce = find,
                         .steps = STEPS,
                         .step_count = COUNT_OF(STEPS),
                         .items = source->bundles,
                         .item_size = sizeof(Bundle),
                         .slots = 2 * threads,
                         .threads = threads,
                         .capacity = budget_share(budget ? budget->limit : SIZE_MAX),
                         .arena = &source->bundles->arena};
    source->pipeline = pipeline_start(&spec, error);
    if (source->pipeline)
        return &source->source;
    close_source(&source->source);
    return NULL;
}
