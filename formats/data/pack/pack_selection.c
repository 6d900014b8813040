#include "formats/data/pack/pack_selection.h"

#include "base/trees/records.h"
#include "base/util.h"
#include "formats/data/pack/pack_file.h"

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
    PackSelection start = {.selection = options->selection,
                           .origins = options->origins[input],
                           .dropped = disk_array_new(
                               sizeof(int64_t), disk_array_share(options->budget), options->budget),
                           .folders.arena = arena};
    PackSelection *pack = arena_copy(arena, &start, sizeof start, error);
    bool ok = pack && (options->arrays ||
                       find_folders(pack, options->inputs[input], options->budget, error));
    return ok ? pack : NULL;
}

void pack_selection_end(PackSelection *pack) {
    if (pack)
        disk_array_free(&pack->dropped);
}

// Where the pack is read whole, this takes the input's folder off the path.
static const DataOrigin *find_origin(const PackSelection *pack, int origin, const char **path) {
    if (!pack->folders.count)
        return &pack->origins[origin];
    for (size_t length = strlen(*path); length > 0; length--)
        if ((!(*path)[length] || (*path)[length] == '/') &&
            (origin = names_find_bytes(&pack->folders, *path, length)) >= 0) {
            *path = (*path)[length] ? *path + length + 1 : ".";
            return &pack->origins[origin];
        }
    origin = names_find(&pack->folders, "");
    return &pack->origins[MAX(origin, 0)];
}

bool pack_selection_has(const PackSelection *pack, int origin, const char *path) {
    const DataOrigin *found = find_origin(pack, origin, &path);
    return selection_has_system(pack->selection, found, path);
}

bool pack_selection_next_run(const PackSelection *pack, const Span *span, int64_t first,
                             int64_t *frames) {
    const char *path = span->path;
    const DataOrigin *origin = find_origin(pack, span->origin, &path);
    return selection_next_run(pack->selection, origin, path, first, frames);
}

int64_t pack_selection_dropped(PackSelection *pack, int64_t system) {
    int64_t known = pack ? MIN(system, pack->record_count) : 0;
    int64_t dropped = 0;
    if (known)
        disk_array_get(&pack->dropped, known - 1, &dropped);
    return dropped;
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
        bool selected = pack_selection_has(pack, 0, take_text(&record));
        msgpack_unpacked_destroy(&unpacked);
        if (failed)
            return FAIL_NO_MEMORY(error);
        int64_t dropped = pack_selection_dropped(pack, pack->record_count) + !selected;
        disk_array_set(&pack->dropped, pack->record_count++, &dropped);
        if (selected)
            batch->system_records[kept++] = batch->system_records[i];
    }
    batch->system_record_count = kept;
    return disk_array_check(&pack->dropped, error);
}

bool pack_selection_cut_spans(const PackSelection *pack, Batch *batch, Error *error) {
    const int count = batch->span_count;
    const Span *spans = batch_take_spans(batch);
    for (int i = 0; i < count; i++) {
        const Span *span = &spans[i];
        if (!pack_selection_has(pack, span->origin, span->path))
            continue;
        for (int64_t first = 0, frames; first < span->frames; first += frames) {
            frames = span->frames - first;
            if (pack_selection_next_run(pack, span, span->first_frame + first, &frames) &&
                !batch_add_slice(batch, span, (int)first, (int)frames, error))
                return false;
        }
    }
    return true;
}
