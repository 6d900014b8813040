#include "formats/systems/h5_source.h"

#include "base/util.h"
#include "formats/hdf5/h5_arrays.h"
#include "formats/systems/system_source.h"
#include "formats/systems/type_files.h"
#include "formats/systems/walk.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)H5_MAX_RANK <= (int)NPY_MAX_RANK, "a dataset's shape must fit");

// Paths are "FILE#/GROUP/...", as DeePMD-kit spells them.
typedef struct {
    Store store;
    H5File file;
    size_t prefix; // the length of "FILE#"
} H5Store;

typedef struct {
    H5Member *members;
    int count, next;
    size_t path_length;
    ArenaMark mark;
    bool is_system;
} Level;

typedef struct {
    Finder finder;
    H5Store h5;
    int input;
    char path[PATH_MAX];
    size_t root_length;
    Level levels[MAX_FOLDER_DEPTH];
    int depth;
    bool started, found_any;
    Arena level_arena, arena;
    Names visited;
} H5Finder;

static const char *inner_path(const H5Store *h5, const char *path) {
    return path[h5->prefix] ? path + h5->prefix : "/";
}

static bool make_listing(const H5Member *members, int count, Arena *arena, Listing *listing,
                         Error *error) {
    bool ok = true;
    *listing = (Listing){0};
    for (int i = 0; ok && i < count; i++)
        ok = listing_add(listing, members[i].is_group ? ENTRY_FOLDER : ENTRY_FILE, members[i].name,
                         arena, error);
    return ok && listing_sort(listing, arena, error);
}

static bool list(Store *store, const char *path, Arena *arena, Listing *listing, Error *error) {
    H5Store *h5 = (H5Store *)store;
    Arena scratch = {.budget = arena->budget};
    H5Member *members = NULL;
    int count = 0;
    bool ok = h5_list(&h5->file, inner_path(h5, path), &scratch, &members, &count, error) &&
              make_listing(members, count, arena, listing, error);
    arena_free(&scratch);
    return ok;
}

static bool read_range(const NpyFile *file, int64_t first, int64_t count, void *out, Error *error) {
    H5Store *h5 = file->context;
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
        return FAIL(error, "out of host memory");
    bool ok = h5_read_rows(&h5->file, path, row, rows, file->type, whole, error);
    if (ok)
        memcpy(out, whole + (first - row * width) * size, count * size);
    free(whole);
    return ok;
}

static bool open_array(Store *store, const char *path, size_t preload_bytes, Arena *arena,
                       NpyFile *file, Error *error) {
    H5Store *h5 = (H5Store *)store;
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

static bool read_types(Store *store, const char *path, Arena *arena, int32_t **types, int *count,
                       Error *error) {
    NpyFile file;
    if (!open_array(store, path, MAX_ATOMS * sizeof(double), arena, &file, error))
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

static bool read_names(Store *store, const char *path, Arena *arena, const char ***names,
                       int *count, Error *error) {
    H5Store *h5 = (H5Store *)store;
    if (!h5_read_texts(&h5->file, inner_path(h5, path), MAX_TYPES, arena, names, count, error))
        return false;
    for (int i = 0; i < *count; i++)
        if (!check_type_name((*names)[i], error))
            return FAIL_IN(error, "%s", path);
    return *count || FAIL(error, "%s: expected 1 to %d type names, found 0", path, MAX_TYPES);
}

static bool is_set(const H5Member *member) {
    return member->is_group && strncmp(member->name, "set.", 4) == 0;
}

static bool note_group(H5Finder *finder, Level *level, Bundle *bundle, Error *error) {
    const char *rest = finder->path + finder->root_length;
    System system = {
        .input = finder->input, .path = finder->path, .relative_path = *rest ? rest + 1 : "."};
    bool has_types = false;
    for (int i = 0; i < level->count; i++) {
        has_types |= strcmp(level->members[i].name, "type.raw") == 0;
        level->is_system |= has_types || is_set(&level->members[i]);
    }
    finder->found_any |= level->is_system;
    if (!level->is_system || !finder_selects(&finder->finder, finder->input, system.relative_path))
        return true;
    if (!has_types) {
        error_set(error, "%s/type.raw is missing, but the group has sets", finder->path);
        return bundle_reject(&finder->finder, bundle, error);
    }
    return make_listing(level->members, level->count, &finder->level_arena, &system.listing,
                        error) &&
           bundle_add_folder(&finder->finder, bundle, &system, error);
}

// Pushes the group at finder->path.
static bool enter(H5Finder *finder, Bundle *bundle, Error *error) {
    if (finder->depth == MAX_FOLDER_DEPTH)
        return FAIL(error, "%s: groups nest more than %d deep", finder->path, MAX_FOLDER_DEPTH);
    Level *level = &finder->levels[finder->depth++];
    *level = (Level){.path_length = strlen(finder->path), .mark = finder->level_arena.top};
    if (h5_list(&finder->h5.file, inner_path(&finder->h5, finder->path), &finder->level_arena,
                &level->members, &level->count, error))
        return note_group(finder, level, bundle, error);
    level->count = 0;
    return finder->depth > 1 && bundle_reject(&finder->finder, bundle, error);
}

static bool step(H5Finder *finder, Bundle *bundle, Error *error) {
    Level *level = &finder->levels[finder->depth - 1];
    if (level->next == level->count) {
        arena_rewind(&finder->level_arena, level->mark);
        finder->depth--;
        return true;
    }
    const H5Member *member = &level->members[level->next++];
    if (member->is_group ? is_set(member) : level->is_system || finder->finder.options->arrays)
        return true;
    size_t room = sizeof finder->path - level->path_length;
    if ((size_t)snprintf(finder->path + level->path_length, room, "/%s", member->name) >= room)
        return FAIL(error, "%.200s...: the path is too long", finder->path);
    if (!member->is_group)
        return !finder_selects(&finder->finder, finder->input,
                               finder->path + finder->root_length + 1) ||
               bundle_note(bundle, NOTE_SKIPPED, error, "%s: a dataset of no system", finder->path);
    int known = finder->visited.count;
    int index = names_add_bytes(&finder->visited, member->identity, sizeof member->identity, error);
    return index < known ? index >= 0 : enter(finder, bundle, error);
}

static Next find(Finder *base, Bundle *bundle, Error *error) {
    H5Finder *finder = (H5Finder *)base;
    bool ok = finder->started || enter(finder, bundle, error);
    finder->started = true;
    while (ok && finder->depth && bundle->count + bundle->notes.count < BUNDLE_SYSTEMS)
        ok = step(finder, bundle, error);
    if (ok && !finder->depth && !finder->found_any) {
        int length = (int)finder->root_length - (finder->root_length == finder->h5.prefix);
        ok = FAIL(error, "%.*s: no systems found (groups with a type.raw)", length, finder->path);
    }
    return !ok ? NEXT_FAILED : finder->depth ? NEXT_READY : NEXT_END;
}

static bool scan(Finder *finder, Bundle *bundle, Error *error) {
    return bundle_scan_folders(finder, &((H5Finder *)finder)->h5.store, bundle, error);
}

static void close_finder(Finder *base, bool complete) {
    (void)complete;
    H5Finder *finder = (H5Finder *)base;
    Error ignored; // nothing was written
    h5_close(&finder->h5.file, &ignored);
    arena_free(&finder->level_arena);
    arena_free(&finder->arena);
    free(finder);
}

Source *h5_source_open(const ReaderOptions *options, int input, Error *error) {
    H5Finder *finder = calloc(1, sizeof *finder);
    if (!finder) {
        error_set(error, "out of host memory");
        return NULL;
    }
    const char *path = options->inputs[input];
    const InputPart *part = input_part(options->parts, path);
    finder->finder = (Finder){options, find, scan, close_finder, .waits = false};
    finder->h5.store = (Store){list, open_array, read_types, read_names, .has_files = false};
    finder->h5.prefix = strlen(path) + 1;
    finder->input = input;
    finder->level_arena.budget = finder->arena.budget = options->budget;
    finder->visited.arena = &finder->arena;
    finder->root_length = snprintf(finder->path, sizeof finder->path, "%s#%s%s", path,
                                   part ? "/" : "", part ? part->group : "");
    if ((finder->root_length < sizeof finder->path ||
         FAIL(error, "%.200s...: the path is too long", finder->path)) &&
        h5_open(&finder->h5.file, path, error))
        return system_source_open(&finder->finder, error);
    close_finder(&finder->finder, false);
    return NULL;
}
