#include "formats/data/deepmd/tree_source.h"

#include "formats/data/common/system_source.h"
#include "formats/data/deepmd/file_names.h"
#include "formats/data/deepmd/ignored_files.h"
#include "formats/data/deepmd/system_scan.h"
#include "formats/data/deepmd/type_files.h"
#include "formats/data/deepmd/walk.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    SystemFinder finder;
    FolderWalk walk;
    IgnoredFiles ignored;
} TreeFinder;

static bool list(SystemStorage *storage, const char *path, Arena *arena, Listing *listing,
                 Error *error) {
    (void)storage;
    return listing_read(path, arena, listing, error);
}

static bool open_array(SystemStorage *storage, const char *path, size_t preload_bytes, Arena *arena,
                       NpyFile *file, Error *error) {
    (void)storage;
    return npy_open(path, preload_bytes, arena, file, error);
}

static bool read_types(SystemStorage *storage, const char *path, Arena *arena, int32_t **types,
                       int *count, Error *error) {
    (void)storage;
    return read_type_numbers(path, arena, types, count, error);
}

static bool read_names(SystemStorage *storage, const char *path, Arena *arena, const char ***names,
                       int *count, Error *error) {
    (void)storage;
    return read_type_names(path, arena, names, count, error);
}

// Where all arrays are read, a pack is being made or checked, and it keeps no subfolders.
static bool note_file(TreeFinder *tree, FoundSystems *found, Error *error) {
    const FolderWalk *walk = &tree->walk;
    const ReaderOptions *options = tree->finder.options;
    bool is_loss = false;
    if (file_looks_like_data(walk->path) &&
        !ignored_files_warn(&tree->ignored, walk->input, walk->relative_path, walk->path, error))
        return false;
    if (!options->arrays && walk->file == FILE_BELOW_SYSTEM &&
        !ignored_file_is_loss(options, walk, &is_loss, error))
        return false;
    return !is_loss ||
           found_add_note(found, NOTE_SKIPPED, error, "%s: in a subfolder of a system", walk->path);
}

static bool note_found(TreeFinder *tree, Next next, FoundSystems *found, Error *error) {
    const FolderWalk *walk = &tree->walk;
    if (next == NEXT_FAILED && !walk->broken)
        return false;
    if (walk->file)
        return note_file(tree, found, error);
    if (walk->listing) {
        System system = {.input = walk->input,
                         .path = walk->path,
                         .relative_path = walk->relative_path,
                         .listing = *walk->listing};
        return finder_add_folder(&tree->finder, found, &system, error);
    }
    if (!finder_selects(&tree->finder, walk->input, walk->relative_path))
        return true;
    return walk->broken ? finder_reject(&tree->finder, found, error)
                        : found_add_note(found, NOTE_SKIPPED, error,
                                         "%s: a broken link or a special file", walk->path);
}

static Next find(SystemFinder *finder, FoundSystems *found, Error *error) {
    TreeFinder *tree = (TreeFinder *)finder;
    while (found->count + found->notes.count < SYSTEMS_PER_FIND) {
        Next next = walk_next(&tree->walk, error);
        if (next == NEXT_END)
            return next;
        if (!note_found(tree, next, found, error))
            return NEXT_FAILED;
    }
    return NEXT_READY;
}

static bool note_data_in_sets(TreeFinder *tree, const System *system, Arena *arena, Error *error) {
    for (int i = 0; i < system->data_file_count; i++) {
        const char *path = system->data_files[i];
        const char *relative =
            origin_join(system->relative_path, path + strlen(system->path) + 1, arena, error);
        if (!relative || !ignored_files_warn(&tree->ignored, system->input, relative, path, error))
            return false;
    }
    return true;
}

static bool scan(SystemFinder *finder, FoundSystems *found, Error *error) {
    SystemStorage folders = {.list = list,
                             .open_array = open_array,
                             .read_types = read_types,
                             .read_names = read_names,
                             .has_files = true};
    bool ok = finder_scan_folders(finder, &folders, found, error);
    for (int i = 0; ok && i < found->count; i++)
        ok = note_data_in_sets((TreeFinder *)finder, &found->systems[i], &found->arena, error);
    return ok;
}

static void close_tree(SystemFinder *finder, bool complete) {
    if (complete)
        ignored_files_finish(&((TreeFinder *)finder)->ignored);
    walk_close(&((TreeFinder *)finder)->walk);
    free(finder);
}

DataSource *tree_source_open(const ReaderOptions *options, int first, int end, Error *error) {
    TreeFinder *tree = calloc(1, sizeof *tree);
    if (!tree) {
        error_no_memory(error);
        return NULL;
    }
    tree->finder = (SystemFinder){
        .options = options, .find = find, .scan = scan, .close = close_tree, .waits = true};
    tree->walk = walk_new(options, options->arrays ? WALK_DATA_FILES : WALK_ALL_FILES);
    tree->walk.input = first;
    tree->walk.end = end;
    tree->ignored.options = options;
    return system_source_open(&tree->finder, error);
}
