#include "base/tree.h"

#include <math.h>
#include <string.h>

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

Node *node_text(Arena *arena, const void *text, size_t length, Error *error) {
    Node *node = node_new(arena, NODE_TEXT, error);
    char *copy = ARENA_ZEROED(arena, char, length + 1, error);
    if (!node || !copy)
        return NULL;
    node->text = memcpy(copy, text, length);
    return node;
}

bool node_add(Arena *arena, Node *parent, const char *key, Node *value, Error *error) {
    Entry entry = {.key = key, .value = value};
    return value && ARENA_PUSH(arena, parent->entries, parent->count, entry, error);
}

static Entry *find_entry(const Node *map, const char *key) {
    for (int i = node_is(map, NODE_MAP) ? map->count : 0; i--;)
        if (strcmp(map->entries[i].key, key) == 0)
            return &map->entries[i];
    return NULL;
}

Node *node_get(const Node *map, const char *key) {
    Entry *entry = find_entry(map, key);
    return entry ? entry->value : NULL;
}

Node *node_take(Node *map, const char *key) {
    Entry *entry = find_entry(map, key);
    if (!entry)
        return NULL;
    entry->used = true;
    return entry->value;
}

bool node_is_integer(const Node *node, double low, double high) {
    return node_is(node, NODE_NUMBER) && node->number >= low && node->number <= high &&
           node->number == floor(node->number);
}
