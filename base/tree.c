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

Node *node_integer(Arena *arena, double number, Error *error) {
    Node *node = node_number(arena, NODE_NUMBER, number, error);
    if (node)
        node->count = 1;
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
