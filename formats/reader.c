#include "formats/reader.h"

#include "formats/pack/pack_source.h"
#include "formats/systems/census.h"
#include "formats/systems/tree_source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct Reader {
    ReaderOptions options;
    Arena arena;
    bool *is_folder; // of each input
    Source *source;
    int next_input;
    int64_t earlier_systems; // in the sources that have ended
    const char *first_named, *first_unnamed;
    int64_t pack_work;
    Census *census;
};

static bool check_input(Reader *reader, int input, Error *error) {
    const char *path = reader->options.inputs[input];
    struct stat status;
    if (stat(path, &status) != 0)
        return FAIL(error, "%s: %m", path);
    reader->is_folder[input] = S_ISDIR(status.st_mode);
    if (reader->is_folder[input])
        return true;
    if (!S_ISREG(status.st_mode))
        return FAIL(error, "%s: expected a folder of systems or a pack", path);
    int64_t work = 0;
    if (!pack_source_work(path, &work, error))
        return false;
    reader->pack_work += work;
    return true;
}

Reader *reader_open(const ReaderOptions *options, Error *error) {
    Arena arena = {.budget = options->budget};
    Reader *reader = ARENA_ZEROED(&arena, Reader, 1, error);
    if (!reader)
        return NULL;
    *reader = (Reader){.options = *options, .arena = arena};
    reader->is_folder = ARENA_ARRAY(&reader->arena, bool, options->input_count, error);
    bool ok = reader->is_folder != NULL;
    for (int i = 0; ok && i < options->input_count; i++)
        ok = check_input(reader, i, error);
    if (ok)
        return reader;
    reader_close(reader);
    return NULL;
}

// One source reads a pack, or all the folders up to the next pack.
static bool open_source(Reader *reader, Error *error) {
    int first = reader->next_input++;
    if (!reader->is_folder[first]) {
        reader->source = pack_source_open(&reader->options, first, error);
        return reader->source != NULL;
    }
    while (reader->next_input < reader->options.input_count &&
           reader->is_folder[reader->next_input])
        reader->next_input++;
    reader->source = tree_source_open(&reader->options, first, reader->next_input, error);
    return reader->source != NULL;
}

// Numbers alone cannot be matched with the names of other systems.
static bool check_naming(Reader *reader, const Span *span, Error *error) {
    const char **first = span->type_names ? &reader->first_named : &reader->first_unnamed;
    if (*first)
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

Next reader_next(Reader *reader, Batch *batch, Error *error) {
    batch_clear(batch);
    for (;;) {
        if (!reader->source && reader->next_input == reader->options.input_count)
            return NEXT_END;
        if (!reader->source && !open_source(reader, error))
            return NEXT_FAILED;
        Next next = reader->source->next(reader->source, batch, error);
        if (next == NEXT_FAILED)
            return next;
        if (next == NEXT_READY)
            break;
        reader->earlier_systems += reader->source->system_count;
        reader->source->close(reader->source);
        reader->source = NULL;
    }
    for (int i = 0; i < batch->span_count; i++) {
        batch->spans[i].system += reader->earlier_systems;
        if (!check_naming(reader, &batch->spans[i], error))
            return NEXT_FAILED;
    }
    return NEXT_READY;
}

bool reader_load(Batch *batch, Error *error) {
    return !batch->load || batch->load(batch, error);
}

double reader_fraction(Reader *reader, int64_t work) {
    const ReaderOptions *options = &reader->options;
    if (!reader->census)
        reader->census = census_start(options->inputs, reader->is_folder, options->input_count);
    int64_t folder_work = reader->census ? census_result(reader->census) : -1;
    int64_t total = folder_work + reader->pack_work;
    return folder_work < 0 || total <= 0 ? -1 : (double)work / (double)total;
}

void reader_close(Reader *reader) {
    if (!reader)
        return;
    census_stop(reader->census);
    if (reader->source)
        reader->source->close(reader->source);
    Arena arena = reader->arena;
    arena_free(&arena);
}
