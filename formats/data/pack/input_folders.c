#include "formats/data/pack/input_folders.h"

#include "base/names.h"

#include <stdint.h>
#include <string.h>

// The parts of the path other than "." and "..", each followed by a slash.
static char *plain_parts(const char *path, Arena *arena, Error *error) {
    char *subsets = ARENA_ZEROED(arena, char, strlen(path) + 2, error);
    for (char *at = subsets; subsets && *(path += strspn(path, "/"));) {
        size_t length = strcspn(path, "/");
        if (length > 2 || strspn(path, ".") < length)
            at = stpcpy(mempcpy(at, path, length), "/");
        path += length;
    }
    return subsets;
}

const char **input_folders(const char *const *inputs, int count, Arena *arena, Error *error) {
    char **folders = ARENA_ARRAY(arena, char *, count, error);
    size_t shared = SIZE_MAX;
    for (int i = 0; folders && i < count; i++) {
        folders[i] = plain_parts(inputs[i], arena, error);
        if (!folders[i])
            return NULL;
        size_t same = 0;
        for (size_t at = 0; at < shared && folders[i][at] && folders[i][at] == folders[0][at]; at++)
            same = folders[i][at] == '/' ? at + 1 : same;
        shared = same;
    }
    Names taken = {.arena = arena};
    for (int i = 0; folders && i < count; i++) {
        char *folder = folders[i] + shared;
        if (*folder)
            folder[strlen(folder) - 1] = '\0';
        while (folder && names_find(&taken, folder) >= 0)
            folder = arena_printf(arena, error, "%s.%d", *folder ? folder : "input", i);
        if (!folder || names_add(&taken, folder, error) < 0)
            return NULL;
        folders[i] = folder;
    }
    return (const char **)folders;
}

const char *input_folder_join(const char *folder, const char *path, Arena *arena, Error *error) {
    if (!*folder)
        return path;
    return strcmp(path, ".") == 0 ? folder : arena_printf(arena, error, "%s/%s", folder, path);
}
