#include "formats/data/lmdb/lmdb_source.h"

#include "formats/data/common/system_source.h"
#include "formats/data/lmdb/lmdb_file.h"
#include "formats/data/lmdb/lmdb_frame.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { KEY_SIZE = 128 };

typedef struct {
    SystemFinder finder;
    LmdbInfo info;
    int input;
    LmdbFile file;
    Arena arena;
    int64_t next;
} LmdbFinder;

static const char *frame_key(const LmdbInfo *info, int64_t number, char key[KEY_SIZE]) {
    snprintf(key, KEY_SIZE, info->zero_padded ? "%0*" PRId64 : "%*" PRId64, info->key_width,
             number);
    return key;
}

static bool read_frame(LmdbFinder *lmdb, StoredFrame *stored, Arena *arena, Error *error) {
    char key[KEY_SIZE];
    Blob value;
    if (lmdb_file_get(&lmdb->file, frame_key(&lmdb->info, stored->number, key), arena, &value,
                      error) &&
        (value.data || FAIL(error, "the key '%s' is missing", key))) {
        stored->data = (void *)value.data;
        stored->bytes = value.size;
        return true;
    }
    return error->code != ERROR_OUT_OF_MEMORY &&
           (stored->problem = arena_printf(arena, error, "%s", error->message)) != NULL;
}

static Next find(SystemFinder *finder, FoundSystems *found, Error *error) {
    LmdbFinder *lmdb = (LmdbFinder *)finder;
    StoredFrame *frames = NULL;
    for (size_t bytes = 0; !found_enough_frames(found, bytes) && lmdb->next < lmdb->info.frames;) {
        StoredFrame stored = {.number = lmdb->next++};
        if (!read_frame(lmdb, &stored, &found->arena, error) ||
            !ARENA_PUSH(&found->arena, frames, found->stored_count, stored, error))
            return NEXT_FAILED;
        bytes += stored.bytes;
    }
    found->stored = frames;
    return frames ? NEXT_READY : NEXT_END;
}

static bool decode(SystemFinder *finder, const StoredFrame *stored, FoundSystems *found,
                   DecodedFrame *frame, Error *error) {
    Blob value = {stored->data, stored->bytes};
    return lmdb_frame_decode(&((LmdbFinder *)finder)->info, value, found, frame, error);
}

static bool scan(SystemFinder *finder, FoundSystems *found, Error *error) {
    return frame_runs_scan(finder, ((LmdbFinder *)finder)->input, decode, found, error);
}

static void close_lmdb(SystemFinder *finder, bool complete) {
    (void)complete;
    LmdbFinder *lmdb = (LmdbFinder *)finder;
    lmdb_file_close(&lmdb->file);
    arena_free(&lmdb->arena);
    free(lmdb);
}

static bool read_metadata(LmdbFinder *lmdb, Error *error) {
    Arena scratch = {.budget = lmdb->arena.budget};
    Blob value;
    bool ok = lmdb_file_get(&lmdb->file, "__metadata__", &scratch, &value, error) &&
              (value.data || FAIL(error, "not in DeePMD's LMDB format, or damaged: the key "
                                         "'__metadata__' is missing")) &&
              (lmdb_info_decode(value, &lmdb->arena, &lmdb->info, error) ||
               FAIL_IN(error, "__metadata__"));
    arena_free(&scratch);
    return ok;
}

// Other keys may lie beside the frames, but no frame may be passed over.
static bool check_frame_count(LmdbFinder *lmdb, Error *error) {
    const int64_t frames = lmdb->info.frames, others = (int64_t)lmdb->file.entries - 1;
    if (frames >= others)
        return frames == others ||
               FAIL(error, "expected %" PRId64 " frames, as __metadata__ says, found %" PRId64,
                    frames, others);
    char key[KEY_SIZE];
    Blob next;
    return lmdb_file_check_count(&lmdb->file, error) &&
           lmdb_file_get(&lmdb->file, frame_key(&lmdb->info, frames, key), &lmdb->arena, &next,
                         error) &&
           (!next.data ||
            FAIL(error, "expected %" PRId64 " frames, as __metadata__ says, found more", frames));
}

DataSource *lmdb_source_open(const ReaderOptions *options, int input, Error *error) {
    LmdbFinder *lmdb = calloc(1, sizeof *lmdb);
    if (!lmdb) {
        error_set(error, "out of host memory");
        return NULL;
    }
    lmdb->finder = (SystemFinder){
        .options = options, .find = find, .scan = scan, .close = close_lmdb, .waits = false};
    lmdb->info = (LmdbInfo){.options = options, .path = options->inputs[input]};
    lmdb->input = input;
    lmdb->arena.budget = options->budget;
    if (lmdb_file_open(&lmdb->file, lmdb->info.path, options->budget, error) &&
        read_metadata(lmdb, error) && check_frame_count(lmdb, error))
        return system_source_open(&lmdb->finder, error);
    error_prefix(error, "%s", lmdb->info.path);
    close_lmdb(&lmdb->finder, false);
    return NULL;
}
