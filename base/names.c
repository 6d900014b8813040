#include "base/names.h"

#include "base/util.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

static int32_t *bucket_for(const Names *names, const void *key, size_t length) {
    for (size_t at = XXH3_64bits(key, length);; at++) {
        int32_t *bucket = &names->buckets[at & (names->bucket_count - 1)];
        if (!*bucket)
            return bucket;
        const Name *name = &names->names[*bucket - 1];
        if (name->length == length && memcmp(name->text, key, length) == 0)
            return bucket;
    }
}

int names_find_bytes(const Names *names, const void *key, size_t length) {
    return names->count ? *bucket_for(names, key, length) - 1 : -1;
}

int names_find(const Names *names, const char *text) {
    return names_find_bytes(names, text, strlen(text));
}

static bool rehash(Names *names, Error *error) {
    size_t count = MAX(2 * names->bucket_count, 16);
    int32_t *buckets = ARENA_ZEROED(names->arena, int32_t, count, error);
    if (!buckets)
        return false;
    names->buckets = buckets;
    names->bucket_count = count;
    for (int i = 0; i < names->count; i++)
        *bucket_for(names, names->names[i].text, names->names[i].length) = i + 1;
    return true;
}

int names_add_bytes(Names *names, const void *key, size_t length, Error *error) {
    if (2 * (size_t)names->count >= names->bucket_count && !rehash(names, error))
        return -1;
    int32_t *bucket = bucket_for(names, key, length);
    if (*bucket)
        return *bucket - 1;
    char *text = ARENA_ZEROED(names->arena, char, length + 1, error);
    Name *list = arena_grow(names->arena, names->names, names->count, sizeof *list, error);
    if (!text || !list)
        return -1;
    list[names->count] = (Name){.text = memcpy(text, key, length), .length = length};
    names->names = list;
    *bucket = ++names->count;
    return names->count - 1;
}

int names_add(Names *names, const char *text, Error *error) {
    return names_add_bytes(names, text, strlen(text), error);
}

const char *names_join(const Names *names, char *text, size_t size) {
    size_t used = 0;
    text[0] = '\0';
    for (int i = 0; i < names->count; i++) {
        bool fits = used + names->names[i].length + sizeof ", , ..." <= size;
        used += snprintf(text + used, size - used, "%s%s", i ? ", " : "",
                         fits ? names->names[i].text : "...");
        if (!fits)
            break;
    }
    return text;
}
