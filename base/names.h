// Numbers distinct byte strings in the order in which they are added.
#pragma once

#include "base/arena.h"

#include <stdint.h>

typedef struct {
    const char *text; // a copy, followed by a NUL
    size_t length;
} Name;

// Starts as {.arena = ARENA}, which then owns all of it.
typedef struct {
    Arena *arena;
    Name *names;
    int count;
    int32_t *buckets; // index + 1, or 0 where empty
    size_t bucket_count;
} Names;

// The index, or -1.
int names_find_bytes(const Names *names, const void *key, size_t length);
int names_find(const Names *names, const char *text);

// The index, new or old; -1 on failure.
int names_add_bytes(Names *names, const void *key, size_t length, Error *error);
int names_add(Names *names, const char *text, Error *error);

// Writes "A, B, C" for a message, ending in "..." if `size` is too small, and returns `text`.
const char *names_join(const Names *names, char *text, size_t size);
