#include "base/trees/tree.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_COPY_DEPTH = 100 };

Node *node_new(Arena *arena, NodeKind kind, Error *error) {
    Node *node = ARENA_ZEROED(arena, Node, 1, error);
    if (node)
        node->kind = kind;
    return node;
}

Node *node_number(Arena *arena, NodeKind kind, double number, Error *error) {
    Node *node = node_new(arena, kind, error);
    if (node)
        node->number = number;
    return node;
}

Node *node_integer(Arena *arena, double number, Error *error) {
    Node *node = node_number(arena, NODE_NUMBER, number, error);
    if (node)
        node->count = WRITTEN_AS_INTEGER;
    return node;
}

Node *node_text(Arena *arena, const void *text, size_t length, Error *error) {
    Node *node = node_new(arena, NODE_TEXT, error);
    char *copy = ARENA_ZEROED(arena, char, length + 1, error);
    if (!node || !copy)
        return NULL;
    node->text = memcpy(copy, text, length);
    return node;
}

// The text follows the node, so that other nodes need no room for one.
Node *node_spelled(Arena *arena, Node value, const char *text, size_t length, Error *error) {
    Node *node = arena_zeroed(arena, 1, sizeof *node + length + 1, error);
    if (!node)
        return NULL;
    *node = value;
    node->count |= WRITTEN_TEXT_KEPT;
    memcpy(node + 1, text, length);
    return node;
}

const char *node_spelling(const Node *node) {
    bool has_flags = node_is(node, NODE_NUMBER) || node_is(node, NODE_BOOL);
    return has_flags && (node->count & WRITTEN_TEXT_KEPT) ? (const char *)(node + 1) : NULL;
}

static bool read_from_memory(const Tensor *tensor, double *out, Error *error) {
    (void)error;
    numbers_to_double(tensor->type, tensor->source, 0, tensor->count, out);
    return true;
}

Node *node_tensor(Arena *arena, const Tensor *tensor, const void *source, Error *error) {
    Node *node = node_new(arena, NODE_TENSOR, error);
    if (!node || !(node->tensor = arena_copy(arena, tensor, sizeof *tensor, error)))
        return NULL;
    node->tensor->source = source;
    node->tensor->read = tensor->read ? tensor->read : read_from_memory;
    return node;
}

bool node_says(const Node *node, const char *text) {
    return node_is(node, NODE_TEXT) && strcmp(node->text, text) == 0;
}

bool node_add(Arena *arena, Node *parent, const char *key, Node *value, Error *error) {
    Entry entry = {.key = key, .value = value};
    if (value && parent->kind != (key ? NODE_MAP : NODE_LIST))
        return FAIL(error, "expected a %s", key ? "section of settings" : "list");
    return value && ARENA_PUSH(arena, parent->entries, parent->count, entry, error);
}

bool node_set(Arena *arena, Node *map, const char *key, Node *value, Error *error) {
    for (int i = value && map->kind == NODE_MAP ? map->count : 0; i--;)
        if (strcmp(map->entries[i].key, key) == 0) {
            map->entries[i].value = value;
            return true;
        }
    return node_add(arena, map, key, value, error);
}

static int by_key_and_place(const void *a, const void *b) {
    const Entry *first = *(Entry *const *)a, *second = *(Entry *const *)b;
    int order = strcmp(first->key, second->key);
    return order ? order : (first > second) - (first < second);
}

bool node_drop_repeated_keys(Arena *arena, Node *map, Error *error) {
    if (map->count < 2)
        return true;
    const ArenaMark mark = arena->top;
    Entry **sorted = ARENA_ARRAY(arena, Entry *, map->count, error);
    if (!sorted)
        return false;
    for (int i = 0; i < map->count; i++)
        sorted[i] = &map->entries[i];
    qsort(sorted, map->count, sizeof(Entry *), by_key_and_place);
    for (int i = map->count - 1; i > 0; i--)
        if (strcmp(sorted[i - 1]->key, sorted[i]->key) == 0) {
            sorted[i - 1]->value = sorted[i]->value;
            sorted[i]->value = NULL;
        }
    arena_rewind(arena, mark);
    int kept = 0;
    for (int i = 0; i < map->count; i++)
        if (map->entries[i].value)
            map->entries[kept++] = map->entries[i];
    map->count = kept;
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion)
static Node *copy_of(Arena *arena, Node *node, int depth, int64_t *left, Error *error) {
    if (node->kind != NODE_LIST && node->kind != NODE_MAP)
        return node;
    *left -= node->count;
    if (depth > MAX_COPY_DEPTH || *left < 0) {
        error_set(error, "the settings are too large, or nested more than %d deep", MAX_COPY_DEPTH);
        return NULL;
    }
    Node *copy = node_new(arena, node->kind, error);
    for (int i = 0; copy && i < node->count; i++)
        if (!node_add(arena, copy, node->entries[i].key,
                      copy_of(arena, node->entries[i].value, depth + 1, left, error), error))
            return NULL;
    return copy;
}

Node *node_copy(Arena *arena, Node *node, int64_t most_entries, Error *error) {
    return copy_of(arena, node, 0, &most_entries, error);
}

Node *node_get(const Node *map, const char *key) {
    for (int i = node_is(map, NODE_MAP) ? map->count : 0; i--;)
        if (strcmp(map->entries[i].key, key) == 0)
            return map->entries[i].value;
    return NULL;
}

Node *node_take(Node *map, const char *key) {
    for (int i = 0; node_is(map, NODE_MAP) && i < map->count; i++)
        map->entries[i].used |= strcmp(map->entries[i].key, key) == 0;
    return node_get(map, key);
}

bool node_is_integer(const Node *node, double low, double high) {
    return node_is(node, NODE_NUMBER) && node->number >= low && node->number <= high &&
           node->number == floor(node->number);
}
