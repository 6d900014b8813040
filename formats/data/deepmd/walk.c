#include "formats/data/deepmd/walk.h"

#include "formats/data/deepmd/file_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

FolderWalk walk_new(const ReaderOptions *options, WalkFiles files) {
    return (FolderWalk){.inputs = options->inputs,
                        .subsets = options->subsets,
                        .files = files,
                        .arena.budget = options->budget,
                        .level_arena.budget = options->budget};
}

// Whether the folder is, or lies in, one that has its own walk.
static bool is_covered(const FolderWalk *walk, const char *real_path) {
    for (size_t length = strlen(real_path); length > 0; length--)
        if ((real_path[length] == '/' || !real_path[length]) &&
            names_find_bytes(&walk->roots, real_path, length) >= 0)
            return true;
    return false;
}

// Whether this entry of a folder is a coord.raw, or a set with coordinates.
static bool holds_frames(const char *folder, size_t length, char kind, const char *name) {
    char coord[2 * PATH_MAX];
    if (!entry_is_set(kind, name))
        return kind == ENTRY_FILE && strcmp(name, "coord.raw") == 0;
    snprintf(coord, sizeof coord, "%.*s/%s/coord.npy", (int)length, folder, name);
    return access(coord, F_OK) == 0;
}

// The files of a broken system are not reported one by one.
static bool lacks_type_file(const FolderWalk *walk, const WalkLevel *level) {
    const Listing *listing = &level->entries.listing;
    for (int i = 0; walk->files && !level->entries.is_system && i < listing->count; i++)
        if (holds_frames(walk->path, level->path_length, listing_kind(listing, i),
                         listing_name(listing, i)))
            return true;
    return false;
}

static void leave(FolderWalk *walk) {
    WalkLevel *level = &walk->levels[--walk->depth];
    folder_entries_close(&level->entries);
    arena_rewind(&walk->level_arena, level->mark);
}

// Pushes the folder at walk->path, unless it is visited by another path.
static bool enter(FolderWalk *walk, const char *name, bool is_root, Error *error) {
    if (walk->depth == MAX_FOLDER_DEPTH)
        return FAIL(error, "%s: folders nest more than %d deep", walk->path, MAX_FOLDER_DEPTH);
    char real[PATH_MAX];
    if (is_root && !realpath(walk->path, real))
        return FAIL(error, "%s: %m", walk->path);
    Arena *arena = &walk->level_arena;
    WalkLevel *level = &walk->levels[walk->depth++];
    *level = (WalkLevel){.mark = arena->top, .path_length = strlen(walk->path)};
    level->real_path = is_root ? arena_printf(arena, error, "%s", real)
                               : arena_printf(arena, error, "%s/%s", level[-1].real_path, name);
    if (!level->real_path)
        return false;
    if (is_root ? is_covered(walk, real) : names_find(&walk->roots, level->real_path) >= 0) {
        leave(walk);
        return true;
    }
    if (is_root && names_add(&walk->roots, real, error) < 0)
        return false;
    if (!folder_entries_open(&level->entries, walk->path, arena, error)) {
        folder_entries_close(&level->entries);
        walk->broken = error->code != ERROR_OUT_OF_MEMORY;
        return false;
    }
    level->in_system = level->entries.is_system || (walk->depth > 1 && level[-1].in_system);
    level->in_untyped = lacks_type_file(walk, level) ||
                        (walk->depth > 1 && level[-1].in_untyped && !level->entries.is_system);
    if (level->entries.is_system)
        walk->listing = &level->entries.listing;
    return true;
}

// Enters the input, or the next of its folders that a list names.
static bool start_root(FolderWalk *walk, Error *error) {
    const char *input = walk->inputs[walk->input];
    if (!walk->member)
        walk->subset = input_subset(walk->subsets, input);
    const char *member = walk->subset ? walk->subset->members[walk->member++] : "";
    size_t length = strlen(input);
    while (length > 1 && input[length - 1] == '/')
        length--;
    if ((size_t)snprintf(walk->path, sizeof walk->path, "%.*s%s%s", (int)length, input,
                         *member ? "/" : "", member) >= sizeof walk->path)
        return FAIL(error, "%.200s...: the path is too long", walk->path);
    walk->input_length = length;
    walk->roots.arena = &walk->arena;
    walk->started = true;
    if (!enter(walk, NULL, true, error))
        return false;
    walk->found_any = walk->depth == 0;
    walk->root_length = strlen(walk->path);
    return walk->depth > 0 || walk->subset || walk->is_lenient ||
           FAIL(error, "%s: an earlier input already includes it", input);
}

static bool end_root(FolderWalk *walk, Error *error) {
    if (!walk->found_any && !walk->is_lenient)
        return FAIL(error, "%.*s: no systems found (folders with a type.raw)",
                    (int)walk->root_length, walk->path);
    walk->started = false;
    if (!walk->subset || walk->member == walk->subset->member_count) {
        walk->member = 0;
        walk->input++;
    }
    return true;
}

// DeePMD-kit would pass over these frames in silence. `path` is of a set or of a coord.raw.
static bool refuse_untyped_frames(FolderWalk *walk, WalkLevel *level, Error *error) {
    error_set(error, "%.*s/type.raw is missing, but there are frames in %s",
              (int)level->path_length, walk->path, walk->path);
    walk->path[level->path_length] = '\0';
    walk->broken = level->untyped_is_reported = true;
    return false;
}

// NO_FILE if the walk does not stop at it.
static FilePlace place_file(const FolderWalk *walk, const WalkLevel *level, const char *name) {
    bool is_wanted = walk->files && !level->in_untyped &&
                     ((walk->files == WALK_ALL_FILES && !level->entries.is_system) ||
                      file_looks_like_data(name));
    return !is_wanted                 ? NO_FILE
           : level->entries.is_system ? FILE_OF_SYSTEM
           : level->in_system         ? FILE_BELOW_SYSTEM
                                      : FILE_OUTSIDE_SYSTEMS;
}

// Looks at the next entry of the deepest folder. Sets `*found` if there is something to report.
static bool step(FolderWalk *walk, bool *found, Error *error) {
    WalkLevel *level = &walk->levels[walk->depth - 1];
    char kind = ENTRY_OTHER;
    const char *name = NULL;
    Next next = folder_entries_next(&level->entries, &kind, &name, error);
    if (next != NEXT_READY) {
        leave(walk);
        return next == NEXT_END;
    }
    bool is_system = level->entries.is_system;
    bool is_untyped = !is_system && !level->untyped_is_reported &&
                      holds_frames(walk->path, level->path_length, kind, name);
    if (kind == ENTRY_FILE && !is_untyped)
        walk->file = place_file(walk, level, name);
    if (kind == ENTRY_FILE ? !is_untyped && !walk->file : is_system && entry_is_set(kind, name))
        return true;
    size_t room = sizeof walk->path - level->path_length;
    if ((size_t)snprintf(walk->path + level->path_length, room, "/%s", name) >= room)
        return FAIL(error, "%.200s...: the path is too long", walk->path);
    if (is_untyped)
        return refuse_untyped_frames(walk, level, error);
    *found = !entry_is_folder(kind);
    return *found || enter(walk, name, kind == ENTRY_FOLDER_LINK, error);
}

Next walk_next(FolderWalk *walk, Error *error) {
    walk->listing = NULL;
    walk->file = NO_FILE;
    walk->broken = false;
    bool ok = true;
    for (bool found = false; ok && !found && !walk->listing;) {
        if (walk->depth == 0 && walk->started && !end_root(walk, error))
            return NEXT_FAILED;
        if (walk->input == walk->end)
            return NEXT_END;
        ok = walk->started ? step(walk, &found, error) : start_root(walk, error);
    }
    walk->found_any |= walk->listing || walk->broken;
    const char *rest = walk->path + walk->input_length;
    walk->relative_path = *rest ? rest + 1 : ".";
    return ok ? NEXT_READY : NEXT_FAILED;
}

void walk_close(FolderWalk *walk) {
    while (walk->depth > 0)
        leave(walk);
    arena_free(&walk->arena);
    arena_free(&walk->level_arena);
}
