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
    if (is_root && names_add(&walk->roots, real_path, error) < 0)
        return false;
    if (!listing_read(walk->path, &level->listing, error)) {
        listing_free(&level->listing);
        walk->broken = true;
        return false;
    }
    if (listing_has(&level->listing, "type.raw"))
        walk->listing = &level->listing;
    return true;
}

static void leave(Walk *walk) {
    WalkLevel *level = &walk->levels[--walk->depth];
    listing_free(&level->listing);
    free(level->real_path);
}

// Enters the input, or the next of its folders that a list names.
static bool start_root(Walk *walk, Error *error) {
    const char *input = walk->inputs[walk->input];
    if (!walk->member)
        walk->part = input_part(walk->parts, input);
    const char *member = walk->part ? walk->part->members[walk->member++] : "";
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
    return walk->depth > 0 || walk->part ||
           FAIL(error, "%s: an earlier input already includes it", input);
}

static bool end_root(Walk *walk, Error *error) {
    if (!walk->found_any)
        return FAIL(error, "%.*s: no systems found (folders with a type.raw)",
                    (int)walk->root_length, walk->path);
    walk->started = false;
    if (!walk->part || walk->member == walk->part->member_count) {
        walk->member = 0;
        walk->input++;
    }
    return true;
}

// DeePMD-kit would pass over these frames in silence. `path` is of a set or of a coord.raw.
static bool check_stray_frames(Walk *walk, WalkLevel *level, bool is_set, Error *error) {
    char coord[PATH_MAX + sizeof "/coord.npy"];
    snprintf(coord, sizeof coord, "%s/coord.npy", walk->path);
    if (level->stray || (is_set && access(coord, F_OK) != 0))
        return true;
    error_set(error, "%.*s/type.raw is missing, but there are frames in %s",
              (int)level->path_length, walk->path, walk->path);
    walk->path[level->path_length] = '\0';
    walk->broken = level->stray = true;
    return false;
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
    const char *name = listing_name(listing, index);
    bool has_frames = is_set || (kind == ENTRY_FILE && strcmp(name, "coord.raw") == 0);
    if (has_frames ? listing_has(listing, "type.raw") : kind == ENTRY_FILE)
        return true;
    size_t room = sizeof walk->path - level->path_length;
    if ((size_t)snprintf(walk->path + level->path_length, room, "/%s", name) >= room)
        return FAIL(error, "%.200s...: the path is too long", walk->path);
    if (has_frames && !check_stray_frames(walk, level, is_set, error))
        return false;
    *found = kind == ENTRY_OTHER;
    return *found || kind == ENTRY_FILE || enter(walk, name, kind == ENTRY_FOLDER_LINK, error);
}

Next walk_next(Walk *walk, Error *error) {
    walk->listing = NULL;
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

void walk_close(Walk *walk) {
    while (walk->depth > 0)
        leave(walk);
    arena_free(&walk->arena);
}
