#include "formats/data/selection/origin.h"

#include "base/names.h"
#include "formats/data/selection/list_file.h"

#include <stdint.h>
#include <string.h>

const char **origin_prefixes(const char *const *inputs, int count, Arena *arena, Error *error) {
    const char **prefixes = ARENA_ARRAY(arena, const char *, count, error);
    Names taken = {.arena = arena};
    for (int i = 0; prefixes && i < count; i++) {
        char *copy = arena_printf(arena, error, "%s", inputs[i]);
        const char *prefix = copy ? list_file_tidy_path(copy) : NULL;
        if (prefix && strcmp(prefix, ".") == 0)
            prefix = "";
        while (prefix && names_find(&taken, prefix) >= 0)
            prefix = arena_printf(arena, error, "%s.%d", *prefix ? prefix : "input", i);
        if (!prefix || names_add(&taken, prefix, error) < 0)
            return NULL;
        prefixes[i] = prefix;
    }
    return prefixes;
}

size_t origin_shared_length(const char *const *prefixes, int count) {
    size_t shared = count ? SIZE_MAX : 0;
    for (int i = 0; i < count; i++) {
        size_t same = 0;
        for (size_t at = 0; at < shared && prefixes[i][at] && prefixes[i][at] == prefixes[0][at];
             at++)
            same = prefixes[i][at] == '/' ? at + 1 : same;
        shared = same;
    }
    return shared;
}

size_t origin_join_into(const char *prefix, const char *path, char *text, size_t size) {
    if (*prefix && (!*path || strcmp(path, ".") == 0))
        path = "";
    path += *prefix && *path == '/';
    size_t first = strlen(prefix), second = strlen(path);
    size_t slash = first && second && prefix[first - 1] != '/';
    *text = '\0';
    if (first + slash + second >= size)
        return 0;
    return stpcpy(mempcpy(mempcpy(text, prefix, first), "/", slash), path) - text;
}

const char *origin_join(const char *prefix, const char *path, Arena *arena, Error *error) {
    if (!*prefix)
        return path;
    size_t size = strlen(prefix) + strlen(path) + 2;
    char *text = ARENA_ARRAY(arena, char, size, error);
    if (text)
        origin_join_into(prefix, path, text, size);
    return text;
}

static void add_prefix(DataOrigin *origin, const char *prefix) {
    for (int i = 0; i < origin->prefix_count; i++)
        if (strcmp(origin->prefixes[i], prefix) == 0)
            return;
    origin->prefixes[origin->prefix_count++] = prefix;
}

bool origin_init(DataOrigin *origin, const char *input, bool input_shown, const char *packed,
                 bool packed_shown, Arena *arena, Error *error) {
    const char *both = origin_join(input, packed ? packed : "", arena, error);
    if (!both)
        return false;
    const char *forms[2][2] = {{"", packed ? packed : ""}, {input, both}};
    *origin = (DataOrigin){.location = *input ? forms[1][packed_shown] : "."};
    add_prefix(origin, forms[input_shown][packed_shown]);
    for (int form = 0; form < MAX_PREFIXES; form++)
        add_prefix(origin, forms[form / 2][form % 2]);
    return true;
}
