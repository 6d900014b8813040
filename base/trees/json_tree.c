#include "base/trees/json_tree.h"

#include "base/trees/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Jansson refuses nesting deeper than 2,048.
Node *json_tree_from(json_t *value, Arena *arena, Error *error) { // NOLINT(misc-no-recursion)
    if (json_is_string(value))
        return node_text(arena, json_string_value(value), json_string_length(value), error);
    if (json_is_integer(value)) {
        char digits[24];
        snprintf(digits, sizeof digits, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        return json_tree_parse(digits, strlen(digits), arena, error);
    }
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

static json_t *number_of(const Node *node, bool *exact) {
    const char *digits = json_tree_digits(node);
    if (node_was_integer(node))
        return json_integer(digits ? strtoll(digits, NULL, 10) : (json_int_t)node->number);
    if (!digits && isfinite(node->number))
        return json_real(node->number);
    *exact = false;
    return digits ? json_string(digits) : json_sprintf("%g", node->number);
}

static json_t *value_of(const Node *node, bool *exact) { // NOLINT(misc-no-recursion)
    if (node->kind == NODE_NUMBER)
        return number_of(node, exact);
    if (node->kind == NODE_TEXT) {
        json_t *text = json_text(node->text);
        *exact &= json_string_length(text) == strlen(node->text);
        return text;
    }
    if (node->kind != NODE_LIST && node->kind != NODE_MAP)
        return node->kind == NODE_BOOL ? json_boolean(node->number) : json_null();
    json_t *all = node->kind == NODE_MAP ? json_object() : json_array();
    for (const Entry *each = node->entries; all && each < node->entries + node->count; each++) {
        json_t *item = value_of(each->value, exact);
        if ((each->key ? json_object_set_new(all, each->key, item)
                       : json_array_append_new(all, item)) != 0) {
            json_decref(all);
            return NULL;
        }
    }
    return all;
}

json_t *json_tree_value(const Node *node, bool *exact, Error *error) {
    *exact = true;
    json_t *value = value_of(node, exact);
    if (!value)
        error_set(error, "out of host memory, or a key that is not UTF-8");
    return value;
}
