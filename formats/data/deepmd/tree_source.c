#include "formats/data/deepmd/tree_source.h"

#include "formats/data/common/system_source.h"
#include "formats/data/deepmd/file_names.h"
#include "formats/data/deepmd/passed_over.h"
#include "formats/data/deepmd/type_files.h"
#include "formats/data/deepmd/walk.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Finder finder;
    FolderWalk walk;
    PassedOver passed;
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
static bool note_file(TreeFinder *tree, Bundle *bundle, Error *error) {
    const FolderWalk *walk = &tree->walk;
    const ReaderOptions *options = tree->finder.options;
    bool is_loss = false;
    if (file_looks_like_data(walk->path) &&
        !passed_over_data(&tree->passed, walk->input, walk->relative_path, walk->path, error))
        return false;
    if (!options->arrays && walk->file == FILE_BELOW_SYSTEM &&
        !passed_over_is_loss(options, walk, &is_loss, error))
        return false;
    return !is_loss ||
           bundle_note(bundle, NOTE_SKIPPED, error, "%s: in a subfolder of a system", walk->path);
}

static bool note_found(TreeFinder *tree, Next next, Bundle *bundle, Error *error) {
    const FolderWalk *walk = &tree->walk;
    if (next == NEXT_FAILED && !walk->broken)
        return false;
    if (walk->file)
        return note_file(tree, bundle, error);
    if (walk->listing) {
        System system = {.input = walk->input,
                         .path = walk->path,
                         .relative_path = walk->relative_path,
                         .listing = *walk->listing};
        return bundle_add_folder(&tree->finder, bundle, &system, error);
    }
    if (!finder_selects(&tree->finder, walk->input, walk->relative_path))
        return true;
    return walk->broken ? bundle_reject(&tree->finder, bundle, error)
                        : bundle_note(bundle, NOTE_SKIPPED, error,
                                      "%s: a broken link or a special file", walk->path);
}

static Next find(Finder *finder, Bundle *bundle, Error *error) {
    TreeFinder *tree = (TreeFinder *)finder;
    while (bundle->count + bundle->notes.count < BUNDLE_SYSTEMS) {
        Next next = walk_next(&tree->walk, error);
        if (next == NEXT_END)
            return next;
        if (!note_found(tree, next, bundle, error))
            return NEXT_FAILED;
    }
    return NEXT_READY;
}

static bool note_data_in_sets(TreeFinder *tree, const System *system, Arena *arena, Error *error) {
    for (int i = 0; i < system->data_file_count; i++) {
        const char *path = system->data_files[i];
        const char *relative =
            origin_join(system->relative_path, path + strlen(system->path) + 1, arena, error);
        if (!relative || !passed_over_data(&tree->passed, system->input, relative, path, error))
            return false;
    }
    return true;
}

static bool scan(Finder *finder, Bundle *bundle, Error *error) {
    SystemStorage folders = {list, open_array, read_types, read_names, .has_files = true};
    bool ok = bundle_scan_folders(finder, &folders, bundle, error);
    for (int i = 0; ok && i < bundle->count; i++)
        ok = note_data_in_sets((TreeFinder *)finder, &bundle->systems[i], &bundle->arena, error);
    return ok;
}

static void close_tree(Finder *finder, bool complete) {
    if (complete)
        passed_over_finish(&((TreeFinder *)finder)->passed);
    walk_close(&((TreeFinder *)finder)->walk);
    free(finder);
}

Source *tree_source_open(const ReaderOptions *options, int first, int end, Error *error) {
    TreeFinder *tree = calloc(1, sizeof *tree);
    if (!tree) {
        error_set(error, "out of host memory");
        return NULL;
    }
    tree->finder = (Finder){options, find, scan, close_tree, .waits = true};
    tree->walk = walk_new(options, options->arrays ? WALK_DATA_FILES : WALK_ALL_FILES);
    tree->walk.input = first;
    tree->walk.end = end;
    tree->passed.options = options;
    return system_source_open(&tree->finder, error);
}
