#include "formats/frames/lmdb_source.h"

#include "base/util.h"
#include "formats/frames/lmdb_frame.h"

#include <inttypes.h>
#include <lmdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// A part of the mapped file.
typedef struct {
    char *start, *end;
} Range;

typedef struct {
    Finder finder;
    LmdbInfo info;
    int input;
    MDB_env *environment;
    MDB_txn *transaction;
    MDB_dbi database;
    Arena arena;
    int64_t next;
    Range earlier, touched; // by the last bundle, and by this one
} LmdbFinder;

static bool check(int status, Error *error) {
    return status == MDB_SUCCESS || FAIL(error, "%s", mdb_strerror(status));
}

static Range join_ranges(Range a, Range b) {
    return a.start && b.start ? (Range){MIN(a.start, b.start), MAX(a.end, b.end)} : a.start ? a : b;
}

// Pages of the map count as the process's memory until they are given back. The kernel also maps
// the neighbours of a page, so those of the bundle before go again.
static void release_pages(LmdbFinder *lmdb) {
    Range range = join_ranges(lmdb->earlier, lmdb->touched);
    if (range.start) {
        range.start -= (uintptr_t)range.start % sysconf(_SC_PAGESIZE);
        madvise(range.start, range.end - range.start, MADV_DONTNEED);
    }
    lmdb->earlier = lmdb->touched;
    lmdb->touched = (Range){0};
}

static bool get(LmdbFinder *lmdb, const char *key, Blob *value, Error *error) {
    MDB_val found;
    int status =
        mdb_get(lmdb->transaction, lmdb->database, &(MDB_val){strlen(key), (char *)key}, &found);
    if (status == MDB_NOTFOUND)
        return FAIL(error, "the key '%s' is missing", key);
    if (!check(status, error))
        return false;
    *value = (Blob){found.mv_data, found.mv_size};
    lmdb->touched =
        join_ranges(lmdb->touched, (Range){found.mv_data, (char *)found.mv_data + found.mv_size});
    return true;
}

static bool read_frame(LmdbFinder *lmdb, StoredFrame *stored, Arena *arena, Error *error) {
    const LmdbInfo *info = &lmdb->info;
    char key[128];
    Blob value;
    snprintf(key, sizeof key, info->zero_padded ? "%0*" PRId64 : "%*" PRId64, info->key_width,
             stored->number);
    if (!get(lmdb, key, &value, error))
        return (stored->problem = arena_printf(arena, error, "%s", error->message)) != NULL;
    stored->bytes = value.size;
    stored->data = arena_copy(arena, value.data, value.size, error);
    return stored->data != NULL;
}

static Next find(Finder *finder, Bundle *bundle, Error *error) {
    LmdbFinder *lmdb = (LmdbFinder *)finder;
    StoredFrame *frames = NULL;
    for (size_t bytes = 0; !bundle_is_full(bundle, bytes) && lmdb->next < lmdb->info.frames;) {
        StoredFrame stored = {.number = lmdb->next++};
        if (!read_frame(lmdb, &stored, &bundle->arena, error) ||
            !ARENA_PUSH(&bundle->arena, frames, bundle->found_count, stored, error))
            return NEXT_FAILED;
        bytes += stored.bytes;
    }
    bundle->found = frames;
    release_pages(lmdb);
    return frames ? NEXT_READY : NEXT_END;
}

static bool decode(Finder *finder, const StoredFrame *stored, Bundle *bundle, Frame *frame,
                   Error *error) {
    Blob value = {stored->data, stored->bytes};
    return lmdb_frame_decode(&((LmdbFinder *)finder)->info, value, bundle, frame, error);
}

static bool scan(Finder *finder, Bundle *bundle, Error *error) {
    return frame_runs_scan(finder, ((LmdbFinder *)finder)->input, decode, bundle, error);
}

static void close_lmdb(Finder *finder, bool complete) {
    (void)complete;
    LmdbFinder *lmdb = (LmdbFinder *)finder;
    if (lmdb->transaction)
        mdb_txn_abort(lmdb->transaction);
    if (lmdb->environment)
        mdb_env_close(lmdb->environment);
    arena_free(&lmdb->arena);
    free(lmdb);
}

// Reading past the end of a mapped file would kill the process.
static bool check_length(MDB_env *environment, Error *error) {
    MDB_envinfo info;
    MDB_stat tree;
    struct stat status;
    int file = -1;
    if (!check(mdb_env_info(environment, &info), error) ||
        !check(mdb_env_stat(environment, &tree), error) ||
        !check(mdb_env_get_fd(environment, &file), error))
        return false;
    if (fstat(file, &status) != 0)
        return FAIL(error, "%m");
    size_t needed = (info.me_last_pgno + 1) * tree.ms_psize;
    return (size_t)status.st_size >= needed ||
           FAIL(error, "truncated: expected %zu bytes, found %zu", needed, (size_t)status.st_size);
}

static bool open_database(LmdbFinder *lmdb, Error *error) {
    const char *path = lmdb->info.path;
    struct stat status;
    unsigned flags = MDB_RDONLY | MDB_NOLOCK | MDB_NOTLS |
                     (stat(path, &status) == 0 && S_ISREG(status.st_mode) ? MDB_NOSUBDIR : 0);
    // Writers ask for a map of a terabyte. A size that is too small is raised to what is in use.
    return check(mdb_env_create(&lmdb->environment), error) &&
           check(mdb_env_set_mapsize(lmdb->environment, MIB), error) &&
           check(mdb_env_open(lmdb->environment, path, flags, 0), error) &&
           check_length(lmdb->environment, error) &&
           check(mdb_txn_begin(lmdb->environment, NULL, MDB_RDONLY, &lmdb->transaction), error) &&
           check(mdb_dbi_open(lmdb->transaction, NULL, 0, &lmdb->database), error);
}

static bool read_metadata(LmdbFinder *lmdb, Error *error) {
    Blob value;
    MDB_stat tree;
    if (!get(lmdb, "__metadata__", &value, error))
        return FAIL_IN(error, "not in DeePMD's LMDB format");
    if (!lmdb_info_decode(value, &lmdb->arena, &lmdb->info, error))
        return FAIL_IN(error, "__metadata__");
    if (!check(mdb_stat(lmdb->transaction, lmdb->database, &tree), error))
        return false;
    return (size_t)lmdb->info.frames < tree.ms_entries ||
           FAIL(error, "expected %" PRId64 " frames, as __metadata__ says, found %zu",
                lmdb->info.frames, tree.ms_entries - 1);
}

Source *lmdb_source_open(const ReaderOptions *options, int input, Error *error) {
    LmdbFinder *lmdb = calloc(1, sizeof *lmdb);
    if (!lmdb) {
        error_set(error, "out of host memory");
        return NULL;
    }
    lmdb->finder = (Finder){options, find, scan, close_lmdb, .waits = false};
    lmdb->info = (LmdbInfo){.options = options, .path = options->inputs[input]};
    lmdb->input = input;
    lmdb->arena.budget = options->budget;
    if (open_database(lmdb, error) && read_metadata(lmdb, error))
        return system_source_open(&lmdb->finder, error);
    error_prefix(error, "%s", lmdb->info.path);
    close_lmdb(&lmdb->finder, false);
    return NULL;
}
