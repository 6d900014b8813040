// A tree of settings and tensors: what every model file is read into.
#pragma once

#include "base/arena.h"
#include "base/numbers.h"

#include <stdint.h>

enum { MAX_TENSOR_RANK = 8, MAX_TENSOR_VALUES = 1 << 28 };

typedef struct Tensor {
    NumberType type;
    int rank;
    int64_t shape[MAX_TENSOR_RANK];
    int64_t count;
    // Values stay in the file until this writes all `count` of them to `out`, in C order.
    bool (*read)(const struct Tensor *tensor, double *out, Error *error);
    const void *source;
} Tensor;

typedef enum {
    NODE_NULL,
    NODE_BOOL,
    NODE_NUMBER,
    NODE_TEXT,
    NODE_LIST,
    NODE_MAP,
    NODE_TENSOR,
    NODE_FOREIGN, // something that is not data, such as a Python object; `text` names it
} NodeKind;

enum { WRITTEN_AS_INTEGER = 1, WRITTEN_TEXT_KEPT = 2 };

typedef struct Node Node;

typedef struct {
    const char *key; // NULL in a list
    Node *value;
    bool used; // set by node_take, so that what nobody looked at can be refused
} Entry;

// Nodes belong to an arena. A hostile file can make them share children or form cycles, so walk
// them only to a fixed depth.
struct Node {
    NodeKind kind;
    int count; // of a list's or a map's entries; for a number or a bool, its WRITTEN_ flags
    union {
        double number; // also 0 or 1 for a bool
        const char *text;
        Entry *entries;
        Tensor *tensor;
    };
};

// These return NULL on failure.
Node *node_new(Arena *arena, NodeKind kind, Error *error);
Node *node_number(Arena *arena, NodeKind kind, double number, Error *error);
Node *node_integer(Arena *arena, double number, Error *error);
Node *node_text(Arena *arena, const void *text, size_t length, Error *error);
// A number or a bool that also keeps a text: how it was written, or all digits of a large integer.
Node *node_spelled(Arena *arena, Node value, const char *text, size_t length, Error *error);
// Copies the tensor and sets its source. Without a `read`, that is its values in its number type.
Node *node_tensor(Arena *arena, const Tensor *tensor, const void *source, Error *error);

// Appends to a list or a map; `key` is not copied. A NULL value passes on an earlier failure.
bool node_add(Arena *arena, Node *parent, const char *key, Node *value, Error *error);

// The same for a map, but replaces the key's value if it has one.
bool node_set(Arena *arena, Node *map, const char *key, Node *value, Error *error);

// Leaves each key of a map once, as Python's dict does: in its first place, with its last value.
bool node_drop_repeated_keys(Arena *arena, Node *map, Error *error);

// A copy that shares no list or map with the node, nor within itself. Fails at a cycle, or if that
// takes more than `most_entries`.
Node *node_copy(Arena *arena, Node *node, int64_t most_entries, Error *error);

// The last value under `key`; NULL if there is none, or if `map` is NULL or not a map.
Node *node_get(const Node *map, const char *key);

// The same, and marks the key as used.
Node *node_take(Node *map, const char *key);

// Whether the node is there and of that kind.
static inline bool node_is(const Node *node, NodeKind kind) {
    return node && node->kind == kind;
}

static inline bool node_is_true(const Node *node) {
    return node_is(node, NODE_BOOL) && node->number != 0;
}

// Python tells 1 from 1.0, so what is written back must too.
static inline bool node_was_integer(const Node *number) {
    return (number->count & WRITTEN_AS_INTEGER) && number->number > -0x1p63 &&
           number->number < 0x1p63;
}

// What node_spelled kept; NULL for any other node.
const char *node_spelling(const Node *node);

// Whether the node is that text.
bool node_says(const Node *node, const char *text);

// Whether the node is a whole number from `low` to `high`.
bool node_is_integer(const Node *node, double low, double high);
