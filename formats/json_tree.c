#include "formats/json_tree.h"

#include <jansson.h>
#include <string.h>

// Jansson refuses nesting deeper than 2,048.
static Node *convert(json_t *value, Arena *arena, Error *error) { // NOLINT(misc-no-recursion)
    if (json_is_string(value))
        return node_text(arena, json_string_value(value), json_string_length(value), error);
    if (json_is_number(value))
        return node_number(arena, NODE_NUMBER, json_number_value(value), error);
    if (!json_is_array(value) && !json_is_object(value))
        return node_number(arena, json_is_null(value) ? NODE_NULL : NODE_BOOL, json_is_true(value),
                           error);
    Node *node = node_new(arena, json_is_array(value) ? NODE_LIST : NODE_MAP, error);
    for (size_t i = 0; node && i < json_array_size(value); i++)
        if (!node_add(arena, node, NULL, convert(json_array_get(value, i), arena, error), error))
            return NULL;
    for (void *at = json_object_iter(value); node && at; at = json_object_iter_next(value, at)) {
        const char *key = json_object_iter_key(at);
        key = arena_copy(arena, key, strlen(key) + 1, error);
        if (!key ||
            !node_add(arena, node, key, convert(json_object_iter_value(at), arena, error), error))
            return NULL;
    }
    return node;
}

Node *json_tree_parse(const char *text, size_t length, Arena *arena, Error *error) {
    json_error_t cause;
    json_t *value = json_loadb(text, length, JSON_DECODE_INT_AS_REAL, &cause);
    if (!value) {
        error_set(error, "line %d, column %d: %s", cause.line, cause.column, cause.text);
        return NULL;
    }
    Node *node = convert(value, arena, error);
    json_decref(value);
    return node;
}
