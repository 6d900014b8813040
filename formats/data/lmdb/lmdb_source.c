#include "formats/data/lmdb/lmdb_source.h"

#include "formats/data/common/frame_runs.h"
#include "formats/data/lmdb/lmdb_file.h"
#include "formats/data/lmdb/lmdb_frame.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { KEY_SIZE = 128 };

typedef struct {
    FrameFinder finder;
    LmdbInfo info;
    LmdbFile file;
    Arena arena;
    int64_t next;
} LmdbFinder;

static const char *frame_key(const LmdbInfo *info, int64_t number, char key[KEY_SIZE]) {
    snprintf(key, KEY_SIZE, info->zero_padded ? "%0*" PRId64 : "%*" PRId64, info->key_width,
             number);
    return key;
}

static Next read_frame(FrameFinder *finder, StoredFrame *stored, Arena *arena, Error *error) {
    LmdbFinder *lmdb = (LmdbFinder *)finder;
    if (lmdb->next >= lmdb->info.frames)
        return NEXT_END;
    *stored = (StoredFrame){.number = lmdb->next++};
    char key[KEY_SIZE];
    Blob value;
    if (lmdb_file_get(&lmdb->file, frame_key(&lmdb->info, stored->number, key), arena, &value,
                      error) &&
        (value.data || FAIL(error, "the key '%s' is missing", key))) {
        stored->data = (void *)value.data;
        stored->bytes = value.size;
        return NEXT_READY;
    }
    if (error->code != ERROR_OUT_OF_MEMORY)
        stored->problem = arena_printf(arena, error, "%s", error->message);
    return stored->problem ? NEXT_READY : NEXT_FAILED;
}

static bool decode(FrameFinder *finder, const StoredFrame *stored, FoundSystems *found,
                   DecodedFrame *frame, Error *error) {
    Blob value = {stored->data, stored->bytes};
    return lmdb_frame_decode(&((LmdbFinder *)finder)->info, value, found, frame, error);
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
        error_no_memory(error);
        return NULL;
    }
    lmdb->finder = (FrameFinder){.base = {.options = options, .close = close_lmdb},
                                 .input = input,
                                 .read = read_frame,
                                 .decode = decode};
    lmdb->info = (LmdbInfo){.options = options, .path = options->inputs[input]};
    lmdb->arena.budget = options->budget;
    if (lmdb_file_open(&lmdb->file, lmdb->info.path, options->budget, error) &&
        read_metadata(lmdb, error) && check_frame_count(lmdb, error))
        return frame_source_open(&lmdb->finder, error);
    error_prefix(error, "%s", lmdb->info.path);
    close_lmdb(&lmdb->finder.base, false);
    return NULL;
}
