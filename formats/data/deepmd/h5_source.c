#include "formats/data/deepmd/h5_source.h"

#include "base/files/disk_array.h"
#include "base/util.h"
#include "formats/data/arrays/types.h"
#include "formats/data/common/system_source.h"
#include "formats/data/deepmd/file_names.h"
#include "formats/data/deepmd/folder_entries.h"
#include "formats/data/deepmd/system_scan.h"
#include "formats/data/deepmd/walk.h"
#include "formats/hdf5/h5_arrays.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)H5_MAX_RANK <= (int)NPY_MAX_RANK, "a dataset's shape must fit");

// Paths are "FILE#/GROUP/...", as DeePMD-kit spells them.
typedef struct {
    SystemStorage storage;
    H5File file;
    size_t prefix; // the length of "FILE#"
} H5Storage;

typedef struct {
    FolderEntries entries;
    size_t path_length;
    ArenaMark mark;
    bool is_system;
} Level;

typedef struct {
    SystemFinder finder;
    H5Storage h5;
    int input;
    char path[PATH_MAX];
    size_t root_length;
    Level levels[MAX_FOLDER_DEPTH];
    int depth;
    bool started, found_any;
    Arena level_arena, arena;
    // The groups that were entered: a bit for each place in the first file, and those of others.
    uint64_t first_file;
    DiskArray entered;
    Names entered_elsewhere;
} H5Finder;

static const char *inner_path(const H5Storage *h5, const char *path) {
    return path[h5->prefix] ? path + h5->prefix : "/";
}

// One reading of a group, as if it were a folder.
typedef struct {
    H5Storage *h5;
    VisitEntry *visit;
    void *context;
    H5Identity identity;
    bool has_sets;
} GroupReading;

static bool visit_member(void *context, const char *name, bool is_group, Error *error) {
    GroupReading *reading = context;
    const char kind = is_group ? ENTRY_FOLDER : ENTRY_FILE;
    reading->has_sets |= entry_is_set(kind, name);
    return reading->visit(reading->context, kind, name, error);
}

static bool read_group(void *source, const char *path, VisitEntry *visit, void *context,
                       Error *error) {
    GroupReading *reading = source;
    reading->visit = visit;
    reading->context = context;
    return h5_visit(&reading->h5->file, inner_path(reading->h5, path), visit_member, reading,
                    &reading->identity, error);
}

typedef struct {
    Arena arena;
    Listing listing;
} Members;

static bool add_member(void *context, char kind, const char *name, Error *error) {
    Members *members = context;
    return listing_add(&members->listing, kind, name, &members->arena, error);
}

static bool list(SystemStorage *storage, const char *path, Arena *arena, Listing *listing,
                 Error *error) {
    Members members = {.arena.budget = arena->budget};
    bool ok = read_group(&(GroupReading){.h5 = (H5Storage *)storage}, path, add_member, &members,
                         error) &&
              listing_sort(&members.listing, &members.arena, error) &&
              listing_copy(&members.listing, arena, listing, error);
    arena_free(&members.arena);
    return ok;
}

static bool read_range(const NpyFile *file, int64_t first, int64_t count, void *out, Error *error) {
    H5Storage *h5 = file->context;
    const char *path = inner_path(h5, file->path);
    int64_t width = file->rank ? file->count / file->shape[0] : 1;
    int64_t row = first / width, rows = DIVIDE_UP(first + count, width) - row;
    if (rows * width == count)
        return h5_read_rows(&h5->file, path, row, rows, file->type, out, error);
    // The dataset's rows are not frames.
    size_t size = number_size(file->type);
    if (width * size > MAX_FRAME_BYTES)
        return FAIL(error, "%s: a row may have up to %zu MiB", file->path, MAX_FRAME_BYTES / MIB);
    char *whole = malloc(rows * width * size);
    if (!whole)
        return FAIL_NO_MEMORY(error);
    bool ok = h5_read_rows(&h5->file, path, row, rows, file->type, whole, error);
    if (ok)
        memcpy(out, whole + (first - row * width) * size, count * size);
    free(whole);
    return ok;
}

static bool open_array(SystemStorage *storage, const char *path, size_t preload_bytes, Arena *arena,
                       NpyFile *file, Error *error) {
    H5Storage *h5 = (H5Storage *)storage;
    H5Array array;
    *file = (NpyFile){.path = path, .descr = "object", .read = read_range, .context = h5};
    if (!h5_describe(&h5->file, inner_path(h5, path), &array, error))
        return false;
    if (!array.numeric)
        return true;
    npy_set_type(file, array.type);
    file->rank = array.rank;
    file->count = array.count;
    file->file_bytes = array.count * number_size(array.type);
    memcpy(file->shape, array.shape, sizeof array.shape);
    return npy_preload(file, preload_bytes, arena, error);
}

static bool read_types(SystemStorage *storage, const char *path, Arena *arena, int32_t **types,
                       int *count, Error *error) {
    NpyFile file;
    if (!open_array(storage, path, MAX_ATOMS * sizeof(double), arena, &file, error))
        return false;
    if (!file.values || file.count > MAX_ATOMS)
        return FAIL(error, "%s: expected the types of 1 to %d atoms, found %" PRId64 " numbers",
                    path, MAX_ATOMS, file.count);
    *count = (int)file.count;
    *types = ARENA_ARRAY(arena, int32_t, *count, error);
    for (int i = 0; *types && i < *count; i++) {
        double value = 0;
        numbers_to_double(file.type, file.values, i, 1, &value);
        if (!(value >= 0 && value < MAX_TYPES) || value != floor(value))
            return FAIL(error, "%s: expected a type number from 0 to %d for atom %d, found %g",
                        path, MAX_TYPES - 1, i, value);
        (*types)[i] = (int32_t)value;
    }
    return *types != NULL;
}

static bool read_names(SystemStorage *storage, const char *path, Arena *arena, const char ***names,
                       int *count, Error *error) {
    H5Storage *h5 = (H5Storage *)storage;
    if (!h5_read_texts(&h5->file, inner_path(h5, path), MAX_TYPES, arena, names, count, error))
        return false;
    for (int i = 0; i < *count; i++)
        if (!check_type_name((*names)[i], error))
            return FAIL_IN(error, "%s", path);
    return *count || FAIL(error, "%s: expected 1 to %d type names, found 0", path, MAX_TYPES);
}

static bool note_group(H5Finder *finder, Level *level, FoundSystems *found, Error *error) {
    const char *rest = finder->path + finder->root_length;
    System system = {
        .input = finder->input, .path = finder->path, .relative_path = *rest ? rest + 1 : "."};
    finder->found_any |= level->is_system;
    if (!level->is_system || !finder_selects(&finder->finder, finder->input, system.relative_path))
        return true;
    if (!level->entries.is_system) {
        error_set(error, "%s/type.raw is missing, but the group has sets", finder->path);
        return finder_reject(&finder->finder, found, error);
    }
    system.listing = level->entries.listing;
    return finder_add_folder(&finder->finder, found, &system, error);
}

// Several links may lead to one group.
static bool mark_entered(H5Finder *finder, H5Identity identity, bool *is_new, Error *error) {
    enum { LEAST_HEADER_BYTES = 16, BITS = 64 };
    if (finder->depth == 1)
        finder->first_file = identity.file;
    if (identity.file != finder->first_file) {
        const int known = finder->entered_elsewhere.count;
        const int index =
            names_add_bytes(&finder->entered_elsewhere, &identity, sizeof identity, error);
        *is_new = index == known;
        return index >= 0;
    }
    const uint64_t place = identity.address / LEAST_HEADER_BYTES, bit = (uint64_t)1 << place % BITS;
    uint64_t bits = 0;
    disk_array_get(&finder->entered, (int64_t)(place / BITS), &bits);
    *is_new = !(bits & bit);
    disk_array_set(&finder->entered, (int64_t)(place / BITS), &(uint64_t){bits | bit});
    return disk_array_check(&finder->entered, error);
}

static void leave(H5Finder *finder) {
    Level *level = &finder->levels[--finder->depth];
    folder_entries_close(&level->entries);
    arena_rewind(&finder->level_arena, level->mark);
}

// Pushes the group at finder->path.
static bool enter(H5Finder *finder, FoundSystems *found, Error *error) {
    if (finder->depth == MAX_FOLDER_DEPTH)
        return FAIL(error, "%s: groups nest more than %d deep", finder->path, MAX_FOLDER_DEPTH);
    Level *level = &finder->levels[finder->depth++];
    *level = (Level){.path_length = strlen(finder->path), .mark = finder->level_arena.top};
    GroupReading reading = {.h5 = &finder->h5};
    if (!folder_entries_open_from(&level->entries, read_group, &reading, finder->path,
                                  &finder->level_arena, error)) {
        leave(finder);
        return finder->depth > 0 && finder_reject(&finder->finder, found, error);
    }
    level->is_system = level->entries.is_system || reading.has_sets;
    bool is_new = false;
    if (!mark_entered(finder, reading.identity, &is_new, error))
        return false;
    if (!is_new)
        leave(finder);
    return !is_new || note_group(finder, level, found, error);
}

static bool step(H5Finder *finder, FoundSystems *found, Error *error) {
    Level *level = &finder->levels[finder->depth - 1];
    char kind = 0;
    const char *name = NULL;
    Next next = folder_entries_next(&level->entries, &kind, &name, error);
    if (next != NEXT_READY) {
        leave(finder);
        return next == NEXT_END;
    }
    const bool is_group = entry_is_folder(kind);
    if (is_group ? entry_is_set(kind, name) : level->is_system || finder->finder.options->arrays)
        return true;
    size_t room = sizeof finder->path - level->path_length;
    if ((size_t)snprintf(finder->path + level->path_length, room, "/%s", name) >= room)
        return FAIL(error, "%.200s...: the path is too long", finder->path);
    if (!is_group)
        return !finder_selects(&finder->finder, finder->input,
                               finder->path + finder->root_length + 1) ||
               found_add_note(found, NOTE_SKIPPED, error, "%s: a dataset of no system",
                              finder->path);
    return enter(finder, found, error);
}

static Next find(SystemFinder *base, FoundSystems *found, Error *error) {
    H5Finder *finder = (H5Finder *)base;
    bool ok = finder->started || enter(finder, found, error);
    finder->started = true;
    while (ok && finder->depth && found->count + found->notes.count < SYSTEMS_PER_FIND)
        ok = step(finder, found, error);
    if (ok && !finder->depth && !finder->found_any) {
        int length = (int)finder->root_length - (finder->root_length == finder->h5.prefix);
        ok = FAIL(error, "%.*s: no systems found (groups with a type.raw)", length, finder->path);
    }
    return !ok ? NEXT_FAILED : finder->depth ? NEXT_READY : NEXT_END;
}

static bool scan(SystemFinder *finder, FoundSystems *found, Error *error) {
    return finder_scan_folders(finder, &((H5Finder *)finder)->h5.storage, found, error);
}

static void close_finder(SystemFinder *base, bool complete) {
    (void)complete;
    H5Finder *finder = (H5Finder *)base;
    Error ignored; // nothing was written
    h5_close(&finder->h5.file, &ignored);
    while (finder->depth)
        leave(finder);
    disk_array_free(&finder->entered);
    arena_free(&finder->level_arena);
    arena_free(&finder->arena);
    free(finder);
}

DataSource *h5_source_open(const ReaderOptions *options, int input, Error *error) {
    H5Finder *finder = calloc(1, sizeof *finder);
    if (!finder) {
        error_no_memory(error);
        return NULL;
    }
    const char *path = options->inputs[input];
    const InputSubset *subset = input_subset(options->subsets, path);
    finder->finder = (SystemFinder){
        .options = options, .find = find, .scan = scan, .close = close_finder, .waits = false};
    finder->h5.storage = (SystemStorage){.list = list,
                                         .open_array = open_array,
                                         .read_types = read_types,
                                         .read_names = read_names,
                                         .has_files = false};
    finder->h5.prefix = strlen(path) + 1;
    finder->input = input;
    finder->level_arena.budget = finder->arena.budget = options->budget;
    finder->entered = disk_array_new(
        sizeof(uint64_t), MIN(disk_array_share(options->budget), 8 * MIB), options->budget);
    finder->entered_elsewhere.arena = &finder->arena;
    finder->root_length = snprintf(finder->path, sizeof finder->path, "%s#%s%s", path,
                                   subset ? "/" : "", subset ? subset->group : "");
    if ((finder->root_length < sizeof finder->path ||
         FAIL(error, "%.200s...: the path is too long", finder->path)) &&
        h5_open(&finder->h5.file, path, error)) {
        finder->h5.file.budget = options->budget;
        return system_source_open(&finder->finder, error);
    }
    close_finder(&finder->finder, false);
    return NULL;
}
