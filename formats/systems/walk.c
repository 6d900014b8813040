#include "formats/systems/walk.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Whether the folder is, or lies in, one that has its own walk.
static bool is_covered(const Walk *walk, const char *real_path) {
    for (size_t length = strlen(real_path); length > 0; length--)
        if ((real_path[length] == '/' || !real_path[length]) &&
            names_find_bytes(&walk->roots, real_path, length) >= 0)
            return true;
    return false;
}

// Pushes the folder at walk->path, unless it is visited by another path.
static bool enter(Walk *walk, const char *name, bool is_root, Error *error) {
    if (walk->depth == MAX_FOLDER_DEPTH)
        return FAIL(error, "%s: folders nest more than %d deep", walk->path, MAX_FOLDER_DEPTH);
    char *real_path = NULL;
    if (is_root)
        real_path = realpath(walk->path, NULL);
    else if (asprintf(&real_path, "%s/%s", walk->levels[walk->depth - 1].real_path, name) < 0)
        real_path = NULL;
    if (!real_path)
        return FAIL(error, "%s: %m", walk->path);
    if (is_root ? is_covered(walk, real_path) : names_find(&walk->roots, real_path) >= 0) {
        free(real_path);
        return true;
    }
    WalkLevel *level = &walk->levels[walk->depth++];
    *level = (WalkLevel){.path_length = strlen(walk->path), .real_path = real_path};
    if ((is_root && names_add(&walk->roots, real_path, error) < 0) ||
        !listing_read(walk->path, &level->listing, error))
        return false;
    if (listing_has(&level->listing, "type.raw"))
        walk->listing = &level->listing;
    return true;
}

static void leave(Walk *walk) {
    WalkLevel *level = &walk->levels[--walk->depth];
    listing_free(&level->listing);
    free(level->real_path);
}

static bool start_input(Walk *walk, Error *error) {
    const char *input = walk->inputs[walk->input];
    size_t length = strlen(input);
    while (length > 1 && input[length - 1] == '/')
        length--;
    snprintf(walk->path, sizeof walk->path, "%.*s", (int)length, input);
    walk->roots.arena = &walk->arena;
    walk->started = true;
    walk->found_any = false;
    if (!enter(walk, NULL, true, error))
        return false;
    return walk->depth > 0 || FAIL(error, "%s: an earlier input already includes it", input);
}

// DeePMD-kit would pass over these frames in silence.
static bool check_stray_set(Walk *walk, size_t parent_length, Error *error) {
    char coord[PATH_MAX + sizeof "/coord.npy"];
    snprintf(coord, sizeof coord, "%s/coord.npy", walk->path);
    if (access(coord, F_OK) != 0)
        return true;
    return FAIL(error, "%.*s/type.raw is missing, but there are frames in %s", (int)parent_length,
                walk->path, walk->path);
}

// Looks at the next entry of the deepest folder. Sets `*found` if there is something to report.
static bool step(Walk *walk, bool *found, Error *error) {
    WalkLevel *level = &walk->levels[walk->depth - 1];
    const Listing *listing = &level->listing;
    if (level->next == listing->count) {
        leave(walk);
        return true;
    }
    int index = level->next++;
    char kind = listing_kind(listing, index);
    bool is_set = listing_is_set(listing, index);
    if (kind == ENTRY_FILE || (is_set && listing_has(listing, "type.raw")))
        return true;
    const char *name = listing_name(listing, index);
    size_t room = sizeof walk->path - level->path_length;
    if ((size_t)snprintf(walk->path + level->path_length, room, "/%s", name) >= room)
        return FAIL(error, "%.200s...: the path is too long", walk->path);
    if (is_set && !check_stray_set(walk, level->path_length, error))
        return false;
    *found = kind == ENTRY_OTHER;
    return *found || enter(walk, name, kind == ENTRY_FOLDER_LINK, error);
}

Next walk_next(Walk *walk, Error *error) {
    walk->listing = NULL;
    for (bool found = false; !found && !walk->listing;) {
        if (walk->depth == 0 && walk->started) {
            if (!walk->found_any) {
                error_set(error, "%s: no systems found (folders with a type.raw)",
                          walk->inputs[walk->input]);
                return NEXT_FAILED;
            }
            walk->started = false;
            walk->input++;
        }
        if (walk->input == walk->end)
            return NEXT_END;
        if (!(walk->started ? step(walk, &found, error) : start_input(walk, error)))
            return NEXT_FAILED;
    }
    walk->found_any |= walk->listing != NULL;
    const char *rest = walk->path + walk->levels[0].path_length;
    walk->relative_path = *rest ? rest + 1 : ".";
    return NEXT_READY;
}

void walk_close(Walk *walk) {
    while (walk->depth > 0)
        leave(walk);
    arena_free(&walk->arena);
}
