// A pipeline of its own opens the small files ahead of the reader, several systems at a time. The
// reader then only cuts batches, and large arrays are read range by range when a batch loads.
#include "formats/systems/tree_source.h"

#include "base/util.h"
#include "formats/pack/system_record.h"
#include "formats/systems/walk.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BUNDLE_SYSTEMS = 16, MAX_SCAN_THREADS = 8, MAX_BUNDLES = 2 * MAX_SCAN_THREADS };

typedef struct {
    Arena arena;
    System systems[BUNDLE_SYSTEMS];
    Blob records[BUNDLE_SYSTEMS];
    int count;
    const char **skipped;
    int skipped_count;
} Bundle;

typedef struct {
    Source source;
    const ReaderOptions *options;
    Walk walk;
    Bundle bundles[MAX_BUNDLES];
    Pipeline *pipeline;

    // The next frame to hand out.
    Bundle *bundle;
    int system, set;
    int64_t set_frame, system_frame;
    bool system_begun;
} TreeSource;

// Where a span's arrays come from. `files` goes with Span.arrays.
typedef struct {
    NpyFile *files;
    int64_t first_frame; // in the set
} Pending;

static bool note_found(const Walk *walk, Bundle *bundle, Error *error) {
    Arena *arena = &bundle->arena;
    if (!walk->listing) {
        const char *message =
            arena_printf(arena, error, "%s: a broken link or a special file", walk->path);
        return message && ARENA_PUSH(arena, bundle->skipped, bundle->skipped_count, message, error);
    }
    System *system = &bundle->systems[bundle->count++];
    *system = (System){.input = walk->input};
    system->path = arena_printf(arena, error, "%s", walk->path);
    system->relative_path = arena_printf(arena, error, "%s", walk->relative_path);
    return system->path && system->relative_path &&
           listing_copy(walk->listing, arena, &system->listing, error);
}

static Next find_systems(void *context, void *item, size_t *bytes, Error *error) {
    (void)bytes;
    TreeSource *tree = context;
    Bundle *bundle = item;
    arena_reset(&bundle->arena, MIB);
    *bundle = (Bundle){.arena = bundle->arena};
    while (bundle->count < BUNDLE_SYSTEMS) {
        Next next = walk_next(&tree->walk, error);
        if (next == NEXT_END)
            return bundle->count || bundle->skipped_count ? NEXT_READY : NEXT_END;
        if (next == NEXT_FAILED || !note_found(&tree->walk, bundle, error))
            return NEXT_FAILED;
    }
    return NEXT_READY;
}

static bool scan_systems(void *context, void *item, Worker *worker, Error *error) {
    (void)worker;
    const ReaderOptions *options = ((TreeSource *)context)->options;
    Bundle *bundle = item;
    for (int i = 0; i < bundle->count; i++) {
        System *system = &bundle->systems[i];
        if (!system_scan(system, options, &bundle->arena, error))
            return false;
        if (!options->arrays &&
            !system_record_encode(system, &bundle->arena, &bundle->records[i], error))
            return false;
    }
    return true;
}

static bool blame_file(const Pending *pending, int array, int frame, Error *error) {
    return FAIL_IN(error, "%s, frame %" PRId64, pending->files[array].path,
                   pending->first_frame + frame);
}

// Turns the real_atom_types array, which is the last one, into the span's types.
static bool load_mixed_types(Span *span, const Pending *pending, Arena *arena, Error *error) {
    const Array *array = &span->arrays[--span->array_count];
    size_t count = (size_t)span->frames * span->atoms;
    int32_t *types = ARENA_ARRAY(arena, int32_t, count, error);
    double values[256];
    for (size_t i = 0; types && i < count; i++) {
        if (i % COUNT_OF(values) == 0)
            numbers_to_double(array->type, array->data, i, MIN(count - i, 256), values);
        double type = values[i % COUNT_OF(values)];
        if (!(type >= PADDING_TYPE && type < span->type_count) || type != (int32_t)type) {
            error_set(error, "expected a type from -1 to %d for atom %d, found %g",
                      span->type_count - 1, (int)(i % span->atoms), type);
            return blame_file(pending, span->array_count, (int)(i / span->atoms), error);
        }
        types[i] = (int32_t)type;
    }
    span->types = types;
    return types != NULL;
}

static bool read_array(const NpyFile *file, int64_t first_frame, int frames, Array *array,
                       Arena *arena, Error *error) {
    void *data = arena_alloc(arena, frames, array_row_bytes(array), error);
    array->data = data;
    return data && npy_read(file, first_frame * array->width, frames * array->width, data, error);
}

static bool load_span(Span *span, const Pending *pending, Arena *arena, Error *error) {
    for (int i = 0; i < span->array_count; i++)
        if (!span->arrays[i].data && !read_array(&pending->files[i], pending->first_frame,
                                                 span->frames, &span->arrays[i], arena, error))
            return false;
    if (!span->same_types && !load_mixed_types(span, pending, arena, error))
        return false;
    for (int i = 0; i < span->array_count; i++) {
        int frame = 0;
        if (!source_check_values(span, &span->arrays[i], &frame, error))
            return blame_file(pending, i, frame, error);
    }
    return span_find_present(span, arena, error);
}

static bool load_batch(Batch *batch, Error *error) {
    const Pending *pending = batch->pending;
    for (int i = 0; i < batch->span_count; i++)
        if (!load_span(&batch->spans[i], &pending[i], &batch->arena, error))
            return false;
    return true;
}

// The bundle is reused before the batch loads, so everything is copied.
static bool add_array(const SetArray *from, Span *span, Pending *pending, Arena *arena,
                      Error *error) {
    Array *array = &span->arrays[span->array_count];
    NpyFile *file = &pending->files[span->array_count++];
    *array = (Array){.type = from->file.type, .width = from->width};
    *file = from->file;
    array->name = arena_copy(arena, from->name, strlen(from->name) + 1, error);
    file->path = arena_copy(arena, file->path, strlen(file->path) + 1, error);
    return array->name && file->path &&
           (!file->values ||
            read_array(file, pending->first_frame, span->frames, array, arena, error));
}

static bool add_arrays(const SystemSet *set, Span *span, Pending *pending, Arena *arena,
                       Error *error) {
    span->arrays = ARENA_ARRAY(arena, Array, set->array_count, error);
    pending->files = ARENA_ARRAY(arena, NpyFile, set->array_count, error);
    if (!span->arrays || !pending->files)
        return false;
    const SetArray *types = NULL;
    for (const SetArray *array = set->arrays; array < set->arrays + set->array_count; array++) {
        if (strcmp(array->name, "real_atom_types") == 0)
            types = array;
        else if (array->width && !add_array(array, span, pending, arena, error))
            return false;
    }
    return !types || add_array(types, span, pending, arena, error);
}

static bool add_span(TreeSource *tree, const System *system, Batch *batch, Error *error) {
    const ReaderOptions *options = tree->options;
    const SystemSet *set = &system->sets[tree->set];
    Arena *arena = &batch->arena;
    size_t frame_bytes = set->frame_bytes + (system->mixed ? system->atoms * sizeof(int32_t) : 0);
    int64_t room =
        MIN(DIVIDE_UP(options->batch_atoms - batch->atoms, system->atoms),
            (int64_t)DIVIDE_UP(options->batch_bytes - batch->bytes, MAX(frame_bytes, 1)));
    Span span = {.input = system->input,
                 .system = tree->source.system_count - 1,
                 .path = arena_printf(arena, error, "%s", system->relative_path),
                 .location = options->inputs[system->input],
                 .first_frame = tree->system_frame,
                 .frames = (int)MIN(set->frames - tree->set_frame, room),
                 .atoms = system->atoms,
                 .periodic = system->periodic,
                 .type_count = system->type_count,
                 .same_types = !system->mixed};
    if (span.same_types)
        span.types = arena_copy(arena, system->types, system->atoms * sizeof(int32_t), error);
    if (system->type_names)
        span.type_names = source_copy_names(arena, system->type_names, span.type_count, error);
    Pending *pending = arena_grow(arena, batch->pending, batch->span_count, sizeof *pending, error);
    if (!span.path || !pending || (span.same_types && !span.types) ||
        (system->type_names && !span.type_names))
        return false;
    batch->pending = pending;
    pending[batch->span_count].first_frame = tree->set_frame;
    if (!add_arrays(set, &span, &pending[batch->span_count], arena, error))
        return false;

    tree->set_frame += span.frames;
    tree->system_frame += span.frames;
    batch->work += llround((double)set->coord_file_bytes * span.frames / (double)set->frames);
    size_t overhead = (system->type_names ? 28 : 4) * (size_t)span.type_count +
                      set->array_count * (sizeof(NpyFile) + strlen(system->path));
    return source_add_span(batch, &span, span.frames * frame_bytes + overhead, error);
}

static void report_skipped(const ReaderOptions *options, const char **messages, int count) {
    for (int i = 0; i < count; i++)
        options->skipped(options->context, messages[i]);
}

static bool begin_system(TreeSource *tree, const System *system, Batch *batch, Error *error) {
    tree->system_begun = true;
    tree->source.system_count++;
    report_skipped(tree->options, system->skipped, system->skipped_count);
    Blob record = tree->bundle->records[tree->system];
    if (!record.size)
        return true;
    record.data = arena_copy(&batch->arena, record.data, record.size, error);
    batch->bytes += record.size;
    return record.data && ARENA_PUSH(&batch->arena, batch->system_records,
                                     batch->system_record_count, record, error);
}

// Moves on within the current bundle: begins or ends a system or a set, or adds a span.
static bool advance(TreeSource *tree, Batch *batch, Error *error) {
    const System *system = &tree->bundle->systems[tree->system];
    if (!tree->system_begun)
        return begin_system(tree, system, batch, error);
    if (tree->set == system->set_count) {
        tree->system++;
        tree->system_begun = false;
        tree->set = 0;
        tree->system_frame = 0;
    } else if (tree->set_frame == system->sets[tree->set].frames) {
        tree->set++;
        tree->set_frame = 0;
    } else {
        return add_span(tree, system, batch, error);
    }
    return true;
}

static Next next_batch(Source *source, Batch *batch, Error *error) {
    TreeSource *tree = (TreeSource *)source;
    batch->load = load_batch;
    while (!source_batch_is_full(tree->options, batch)) {
        if (tree->bundle && tree->system < tree->bundle->count) {
            if (!advance(tree, batch, error))
                return NEXT_FAILED;
            continue;
        }
        void *item = NULL;
        Next next = pipeline_take(tree->pipeline, &item, error);
        tree->bundle = next == NEXT_READY ? item : NULL;
        tree->system = 0;
        if (next != NEXT_READY)
            return next == NEXT_END && batch->bytes ? NEXT_READY : next;
        report_skipped(tree->options, tree->bundle->skipped, tree->bundle->skipped_count);
    }
    return NEXT_READY;
}

static void close_tree(Source *source) {
    TreeSource *tree = (TreeSource *)source;
    pipeline_stop(tree->pipeline);
    walk_close(&tree->walk);
    for (int i = 0; i < MAX_BUNDLES; i++)
        arena_free(&tree->bundles[i].arena);
    free(tree);
}

Source *tree_source_open(const ReaderOptions *options, int first, int end, Error *error) {
    static const Step STEPS[] = {{.run = scan_systems}};
    TreeSource *tree = calloc(1, sizeof *tree);
    if (!tree) {
        error_set(error, "out of host memory");
        return NULL;
    }
    tree->source = (Source){.next = next_batch, .close = close_tree};
    tree->options = options;
    tree->walk = (Walk){.inputs = options->inputs, .input = first, .end = end};
    for (int i = 0; i < MAX_BUNDLES; i++)
        tree->bundles[i].arena = (Arena){.budget = options->budget, .block_bytes = 128 * KIB};
    int threads = MIN(options->threads, MAX_SCAN_THREADS);
    PipelineSpec spec = {.context = tree,
                         .produce = find_systems,
                         .steps = STEPS,
                         .step_count = COUNT_OF(STEPS),
                         .items = tree->bundles,
                         .item_size = sizeof(Bundle),
                         .slots = 2 * threads,
                         .threads = threads};
    tree->pipeline = pipeline_start(&spec, error);
    if (tree->pipeline)
        return &tree->source;
    close_tree(&tree->source);
    return NULL;
}
