#include "formats/data/reader.h"

#include "base/util.h"
#include "formats/data/arrays/array_checks.h"
#include "formats/data/deepmd/h5_source.h"
#include "formats/data/deepmd/total_size.h"
#include "formats/data/deepmd/tree_source.h"
#include "formats/data/examined_inputs.h"
#include "formats/data/frame_checks.h"
#include "formats/data/lmdb/lmdb_source.h"
#include "formats/data/pack/pack_selection.h"
#include "formats/data/pack/pack_source.h"
#include "formats/data/xyz/xyz_source.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Reader {
    ReaderOptions options;
    Arena arena;
    ExaminedInputs inputs;
    DataSource *source;
    PackSelection *pack; // NULL unless the source is a pack, and there is a selection
    int next_input;
    int64_t earlier_systems; // in the sources that have ended
    const char *first_named, *first_unnamed;
    TotalSize *total_size;
    FrameChecks checks;
    int64_t batches; // so far
    bool ended;
    atomic_bool met_broken;
};

// Stands in for the source's Batch.pending until the batch is loaded.
typedef struct {
    Reader *reader;
    const PackSelection *pack;
    void *pending;
    int64_t number;
    bool is_pack;
    const char *file; // if it is one of single frames
} Loading;

// The search for close atoms needs these.
static bool want_geometry(Reader *reader, Error *error) {
    ReaderOptions *options = &reader->options;
    size_t count = 0;
    while (options->arrays[count])
        count++;
    const char **arrays = ARENA_ARRAY(&reader->arena, const char *, count + 3, error);
    if (!arrays)
        return false;
    arrays[0] = "coord";
    arrays[1] = "box";
    memcpy(arrays + 2, options->arrays, (count + 1) * sizeof *arrays);
    options->arrays = arrays;
    return true;
}

Reader *reader_open(const ReaderOptions *options, Error *error) {
    Arena arena = {.budget = options->budget};
    Reader *reader = ARENA_ZEROED(&arena, Reader, 1, error);
    if (!reader)
        return NULL;
    *reader = (Reader){.options = *options,
                       .arena = arena,
                       .checks = {.options = &reader->options, .lock = PTHREAD_MUTEX_INITIALIZER}};
    bool ok = inputs_examine(options, &reader->arena, &reader->inputs, error) &&
              (!options->min_distance || !options->arrays || want_geometry(reader, error));
    reader->options.origins = reader->inputs.origins;
    if (ok)
        return reader;
    reader_close(reader);
    return NULL;
}

// One source reads a file, or all the folders up to the next file.
static DataSource *open_source(Reader *reader, Error *error) {
    const ReaderOptions *options = &reader->options;
    int first = reader->next_input++;
    switch (reader->inputs.kinds[first]) {
    case DATA_PACK:
        if (options->selection &&
            !(reader->pack = pack_selection_start(options, first, &reader->arena, error)))
            return NULL;
        return pack_source_open(options, first, reader->pack, error);
    case DATA_HDF5: return h5_source_open(options, first, error);
    case DATA_LMDB: return lmdb_source_open(options, first, error);
    case DATA_XYZ: return xyz_source_open(options, first, error);
    case DATA_FOLDER: break;
    }
    while (reader->next_input < options->input_count &&
           reader->inputs.kinds[reader->next_input] == DATA_FOLDER)
        reader->next_input++;
    return tree_source_open(options, first, reader->next_input, error);
}

static void close_source(Reader *reader) {
    if (!reader->source)
        return;
    int64_t systems = reader->source->system_count;
    reader->earlier_systems += systems - pack_selection_dropped(reader->pack, systems);
    reader->source->close(reader->source);
    reader->source = NULL;
    pack_selection_end(reader->pack);
    reader->pack = NULL;
}

// Numbers alone cannot be matched with the names of other systems.
static bool check_naming(Reader *reader, const Span *span, Error *error) {
    const char **first = span->type_names ? &reader->first_named : &reader->first_unnamed;
    if (*first || (reader->pack && !pack_selection_has(reader->pack, span->origin, span->path)))
        return true;
    char text[sizeof error->message / 2];
    *first = arena_printf(&reader->arena, error, "%s", span_system(span, text, sizeof text));
    if (reader->first_named && reader->first_unnamed)
        return FAIL(error,
                    "%s/type_map.raw is missing, while %s names its types; add the file or name "
                    "the types with --type-map",
                    reader->first_unnamed, reader->first_named);
    return *first != NULL;
}

static bool name_span(const Reader *reader, Span *span, Arena *arena, Error *error) {
    // A pack that is read whole has the folders of its inputs in its paths already.
    if (!reader->options.arrays && reader->inputs.kinds[span->input] == DATA_PACK) {
        span->name = span->path;
        return true;
    }
    const DataOrigin *origin = &reader->inputs.origins[span->input][span->origin];
    span->location = origin->location;
    span->name = origin_join(origin->prefixes[0], span->path, arena, error);
    return span->name != NULL;
}

// Numbers and names the spans of a source's batch as the reader's, and prepares for reader_load.
static bool adopt(Reader *reader, Batch *batch, Error *error) {
    const int input = reader->next_input - 1;
    const DataKind kind = reader->inputs.kinds[input];
    Loading loading = {.reader = reader,
                       .pack = reader->pack,
                       .pending = batch->pending,
                       .number = reader->batches++,
                       .is_pack = kind == DATA_PACK,
                       .file = data_kind_lists_frames(kind) ? reader->options.inputs[input] : NULL};
    if (reader->pack && !pack_selection_drop_records(reader->pack, batch, error))
        return false;
    for (int i = 0; i < batch->span_count; i++) {
        Span *span = &batch->spans[i];
        span->system +=
            reader->earlier_systems - pack_selection_dropped(reader->pack, span->system);
        if (!name_span(reader, span, &batch->arena, error) || !check_naming(reader, span, error))
            return false;
    }
    batch->pending = arena_copy(&batch->arena, &loading, sizeof loading, error);
    return batch->pending != NULL;
}

static void note_failure(Reader *reader, const Error *error) {
    if (error->code != ERROR_OUT_OF_MEMORY)
        atomic_store(&reader->met_broken, true);
}

Next reader_next(Reader *reader, Batch *batch, Error *error) {
    Partition *partition = reader->options.partition;
    for (;;) {
        batch_clear(batch);
        reader->ended = !reader->source && reader->next_input == reader->options.input_count;
        if (reader->ended)
            return !partition || partition_finish(partition, error) ? NEXT_END : NEXT_FAILED;
        if (!reader->source && !(reader->source = open_source(reader, error)))
            return NEXT_FAILED;
        if (partition)
            partition->first_system = reader->earlier_systems;

        Next next = reader->source->next(reader->source, batch, error);
        if (!selection_check(reader->options.selection, error))
            return NEXT_FAILED;
        if (next == NEXT_READY)
            return adopt(reader, batch, error) ? NEXT_READY : NEXT_FAILED;
        if (next == NEXT_FAILED) {
            if (!partition || !partition->is_refused)
                note_failure(reader, error);
            return next;
        }
        close_source(reader);
    }
}

// Other sources check their own. A pack of format 1 may hold such a cell, and must still unpack.
static bool check_cells(const Batch *batch, const Loading *loading, Error *error) {
    for (int i = 0; loading->is_pack && i < batch->span_count; i++)
        if (!span_check_cells(&batch->spans[i], error))
            return false;
    return true;
}

bool reader_load(Batch *batch, Error *error) {
    const Loading *loading = batch->pending;
    if (!loading)
        return true;
    Reader *reader = loading->reader;
    batch->pending = loading->pending;
    bool ok = !batch->load || batch->load(batch, error);
    batch->pending = NULL;
    if (!ok) {
        note_failure(reader, error);
        return false;
    }
    return (!loading->pack || pack_selection_cut_spans(loading->pack, batch, error)) &&
           selection_check(reader->options.selection, error) &&
           check_cells(batch, loading, error) &&
           frame_checks_run(&reader->checks, batch, loading->number, loading->file, error);
}

double reader_fraction(Reader *reader, int64_t done) {
    if (reader->inputs.file_size < 0)
        return -1;
    if (!reader->total_size)
        reader->total_size = total_size_start(&reader->options, reader->inputs.kinds);
    int64_t folder_size = reader->total_size ? total_size_result(reader->total_size) : -1;
    int64_t total = folder_size + reader->inputs.file_size;
    return folder_size < 0 || total <= 0 ? -1 : MIN((double)done / (double)total, 1);
}

// Goes through the inputs as --skip-bad would, for its messages alone.
static void report_all_broken(Reader *reader) {
    ReaderOptions *options = &reader->options;
    options->skip_bad = true;
    options->partition = NULL;
    options->skipped = options->warn = NULL;
    Batch batch = {.arena = {.budget = options->budget, .block_bytes = 256 * KIB}};
    for (reader->next_input = 0; reader->next_input < options->input_count;) {
        if (reader->inputs.kinds[reader->next_input] == DATA_PACK) {
            reader->next_input++;
            continue;
        }
        Error error;
        reader->source = open_source(reader, &error);
        Next next = reader->source ? NEXT_READY : NEXT_FAILED;
        for (; next == NEXT_READY; batch_clear(&batch))
            next = reader->source->next(reader->source, &batch, &error);
        if (next == NEXT_FAILED && error.code != ERROR_OUT_OF_MEMORY)
            source_tell(options, options->broken, error.message);
        close_source(reader);
    }
    arena_free(&batch.arena);
}

void reader_close(Reader *reader) {
    if (!reader)
        return;
    const ReaderOptions *options = &reader->options;
    total_size_stop(reader->total_size);
    close_source(reader);
    bool met_broken = atomic_load(&reader->met_broken);
    if (met_broken && options->broken && !options->skip_bad)
        report_all_broken(reader);
    frame_checks_finish(&reader->checks, reader->ended && !met_broken);
    Arena arena = reader->arena;
    arena_free(&arena);
}
