#include "formats/systems/tree_source.h"

#include "formats/systems/system_source.h"
#include "formats/systems/type_files.h"
#include "formats/systems/walk.h"

#include <stdlib.h>

typedef struct {
    Finder finder;
    Walk walk;
} TreeFinder;

static bool list(Store *store, const char *path, Listing *listing, Error *error) {
    (void)store;
    return listing_read(path, listing, error);
}

static bool open_array(Store *store, const char *path, size_t preload_bytes, Arena *arena,
                       NpyFile *file, Error *error) {
    (void)store;
    return npy_open(path, preload_bytes, arena, file, error);
}

static bool read_types(Store *store, const char *path, Arena *arena, int32_t **types, int *count,
                       Error *error) {
    (void)store;
    return read_type_numbers(path, arena, types, count, error);
}

static bool read_names(Store *store, const char *path, Arena *arena, const char ***names,
                       int *count, Error *error) {
    (void)store;
    return read_type_names(path, arena, names, count, error);
}

static bool note_found(TreeFinder *tree, Next next, Bundle *bundle, Error *error) {
    const Walk *walk = &tree->walk;
    if (next == NEXT_FAILED && !walk->broken)
        return false;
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

static bool scan(Finder *finder, Bundle *bundle, Error *error) {
    Store folders = {list, open_array, read_types, read_names, .has_files = true};
    return bundle_scan_folders(finder, &folders, bundle, error);
}

static void close_tree(Finder *finder, bool complete) {
    (void)complete;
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
    tree->walk =
        (Walk){.inputs = options->inputs, .parts = options->parts, .input = first, .end = end};
    return system_source_open(&tree->finder, error);
}
