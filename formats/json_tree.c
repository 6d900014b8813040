#include "formats/json_tree.h"

#include "base/json.h"

#include <string.h>

// Jansson refuses nesting deeper than 2,048.
Node *json_tree_from(json_t *value, Arena *arena, Error *error) { // NOLINT(misc-no-recursion)
    if (json_is_string(value))
        return node_text(arena, json_string_value(value), json_string_length(value), error);
    if (json_is_integer(value))
        return node_integer(arena, json_number_value(value), error);
    if (json_is_number(value))
        return node_number(arena, NODE_NUMBER, json_number_value(value), error);
    if (!json_is_array(value) && !json_is_object(value))
        return node_number(arena, json_is_null(value) ? NODE_NULL : NODE_BOOL, json_is_true(value),
                           error);
    Node *node = node_new(arena, json_is_array(value) ? NODE_LIST : NODE_MAP, error);
    for (size_t i = 0; node && i < json_array_size(value); i++)
        if (!node_add(arena, node, NULL, json_tree_from(json_array_get(value, i), arena, error),
                      error))
            return NULL;
    for (void *at = json_object_iter(value); node && at; at = json_object_iter_next(value, at)) {
        const char *key = json_object_iter_key(at);
        key = arena_copy(arena, key, strlen(key) + 1, error);
        if (!key || !node_add(arena, node, key,
                              json_tree_from(json_object_iter_value(at), arena, error), error))
            return NULL;
    }
    return node;
}

Node *json_tree_parse(const char *text, size_t length, Arena *arena, Error *error) {
    json_error_t cause;
    json_t *value = json_loadb(text, length, 0, &cause);
    if (!value) {
        error_set(error, "line %d, column %d: %s", cause.line, cause.column, cause.text);
        return NULL;
    }
    Node *node = json_tree_from(value, arena, error);
    json_decref(value);
    return node;
}

// YAML's aliases can make a tree cyclic, or far larger than its text.
static json_t *value_of(const Node *node, int depth, int *steps) { // NOLINT(misc-no-recursion)
    if (depth > 100 || ++*steps > 10 * 1000 * 1000)
        return NULL;
    if (node->kind == NODE_NUMBER)
        return node_was_integer(node) ? json_integer((json_int_t)node->number)
                                      : json_real(node->number);
    if (node->kind != NODE_LIST && node->kind != NODE_MAP)
        return node->kind == NODE_TEXT   ? json_text(node->text)
               : node->kind == NODE_BOOL ? json_boolean(node->number)
                                         : json_null();
    json_t *all = node->kind == NODE_MAP ? json_object() : json_array();
    for (const Entry *each = node->entries; all && each < node->entries + node->count; each++) {
        json_t *item = value_of(each->value, depth + 1, steps);
        if ((each->key ? json_object_set_new(all, each->key, item)
                       : json_array_append_new(all, item)) != 0) {
            json_decref(all);
            return NULL;
        }
    }
    return all;
}

json_t *json_tree_value(const Node *node, Error *error) {
    int steps = 0;
    json_t *value = value_of(node, 0, &steps);
    if (!value)
        error_set(error, "the settings are too large, or nested more than 100 deep");
    return value;
}
