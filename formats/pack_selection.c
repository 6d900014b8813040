#include "formats/pack_selection.h"

#include "base/util.h"
#include "formats/pack/pack_file.h"
#include "formats/pack/records.h"

#include <string.h>

static bool find_folders(PackSelection *pack, const char *path, Budget *budget, Error *error) {
    PackFile file;
    bool ok = pack_file_open(&file, path, budget, error);
    for (int i = 0; ok && i < file.summary.input_count; i++) {
        const char *folder = pack_file_full_path(&file, i, ".", &file.arena, error);
        ok = folder && names_add(&pack->folders, folder, error) >= 0;
    }
    pack_file_close(&file);
    return ok;
}

PackSelection *pack_selection_start(const ReaderOptions *options, int input, Arena *arena,
                                    Error *error) {
    PackSelection start = {.selection = options->selection, .arena = arena, .folders.arena = arena};
    PackSelection *pack = arena_copy(arena, &start, sizeof start, error);
    bool ok = pack && (options->arrays ||
                       find_folders(pack, options->inputs[input], options->budget, error));
    return ok ? pack : NULL;
}

// The path that dpstats reports, and that users' lists therefore hold.
static const char *path_in_input(const PackSelection *pack, const char *path) {
    for (size_t length = strlen(path); length > 0; length--)
        if ((!path[length] || path[length] == '/') &&
            names_find_bytes(&pack->folders, path, length) >= 0)
            return path[length] ? path + length + 1 : ".";
    return path;
}

bool pack_selection_has(const PackSelection *pack, const char *path) {
    return selection_has_system(pack->selection, path_in_input(pack, path));
}

int64_t pack_selection_dropped(const PackSelection *pack, int64_t system) {
    int64_t known = pack ? MIN(system, pack->record_count) : 0;
    return known ? pack->dropped[known - 1] : 0;
}

bool pack_selection_drop_records(PackSelection *pack, Batch *batch, Error *error) {
    int kept = 0;
    for (int i = 0; i < batch->system_record_count; i++) {
        bool failed = false;
        msgpack_unpacked unpacked;
        msgpack_unpacked_init(&unpacked);
        Cursor record =
            record_read(batch->system_records[i], &(size_t){0}, &unpacked, &batch->arena, &failed);
        take_integer(&record, 0, INT32_MAX);
        bool selected = pack_selection_has(pack, take_text(&record));
        msgpack_unpacked_destroy(&unpacked);
        if (failed)
            return FAIL(error, "out of host memory");
        int64_t dropped = pack_selection_dropped(pack, pack->record_count) + !selected;
        if (!ARENA_PUSH(pack->arena, pack->dropped, pack->record_count, dropped, error))
            return false;
        if (selected)
            batch->system_records[kept++] = batch->system_records[i];
    }
    batch->system_record_count = kept;
    return true;
}

static bool add_slice(Batch *batch, Span span, int first, int frames, Error *error) {
    Arena *arena = &batch->arena;
    if (frames < span.frames) {
        span.types = span_types(&span, first);
        span.first_frame += first;
        span.frames = frames;
        span.arrays = arena_copy(arena, span.arrays, span.array_count * sizeof(Array), error);
        if (!span.arrays || !span_find_present(&span, arena, error))
            return false;
        for (Array *array = span.arrays; array < span.arrays + span.array_count; array++)
            array->data = (const char *)array->data + first * array_row_bytes(array);
    }
    batch->frames += frames;
    batch->atoms += (int64_t)frames * span.atoms;
    return ARENA_PUSH(arena, batch->spans, batch->span_count, span, error);
}

bool pack_selection_cut_spans(const PackSelection *pack, Batch *batch, Error *error) {
    if (!batch->span_count)
        return true;
    const Span *spans = batch->spans, *end = spans + batch->span_count;
    batch->spans = NULL;
    batch->span_count = 0;
    batch->frames = batch->atoms = 0;
    for (const Span *span = spans; span < end; span++) {
        const char *path = path_in_input(pack, span->path);
        if (!selection_has_system(pack->selection, path))
            continue;
        for (int64_t first = 0, frames; first < span->frames; first += frames) {
            frames = span->frames - first;
            if (selection_next_run(pack->selection, path, span->first_frame + first, &frames) &&
                !add_slice(batch, *span, (int)first, (int)frames, error))
                return false;
        }
    }
    return true;
}
