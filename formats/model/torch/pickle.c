#include "formats/model/torch/pickle.h"

#include "base/util.h"
#include "formats/model/torch/pickle_opcodes.h"

#include <string.h>

enum { MAX_MARKS = 1000 }; // containers that are open at once

typedef struct {
    const uint8_t *at, *end;
    Arena *arena;
    Error *error;
    PickleCall call;
    void *context;
    Node **stack, **memo;
    size_t height, stack_size, memo_size;
    size_t marks[MAX_MARKS];
    int mark_count;
} Unpickler;

static bool damaged(Unpickler *unpickler, const char *why) {
    return FAIL(unpickler->error, "the pickle is damaged: %s", why);
}

// NULL on failure.
static const uint8_t *take(Unpickler *unpickler, size_t bytes) {
    if (bytes > (size_t)(unpickler->end - unpickler->at)) {
        damaged(unpickler, "it ends early");
        return NULL;
    }
    unpickler->at += bytes;
    return unpickler->at - bytes;
}

static bool take_unsigned(Unpickler *unpickler, size_t bytes, uint64_t *value) {
    const uint8_t *data = take(unpickler, bytes);
    *value = 0;
    for (size_t i = bytes; data && i--;)
        *value = *value << 8 | data[i];
    return data != NULL;
}

static bool push(Unpickler *unpickler, Node *node) {
    if (node && unpickler->height == unpickler->stack_size &&
        !ARENA_PUSH(unpickler->arena, unpickler->stack, unpickler->stack_size, node,
                    unpickler->error))
        return false;
    if (node)
        unpickler->stack[unpickler->height++] = node;
    return node != NULL;
}

static bool has(Unpickler *unpickler, size_t count) {
    size_t floor = unpickler->mark_count ? unpickler->marks[unpickler->mark_count - 1] : 0;
    return unpickler->height - floor >= count || damaged(unpickler, "an operand is missing");
}

static bool push_number(Unpickler *unpickler, NodeKind kind, double number) {
    return push(unpickler, node_number(unpickler->arena, kind, number, unpickler->error));
}

static bool push_integer(Unpickler *unpickler, size_t bytes, bool is_signed) {
    const uint8_t *data = take(unpickler, bytes);
    double value = data && bytes && is_signed && data[bytes - 1] >= 0x80 ? -1 : 0;
    for (size_t i = bytes; data && i--;)
        value = value * 256 + data[i];
    return data && push(unpickler, node_integer(unpickler->arena, value, unpickler->error));
}

static bool push_float(Unpickler *unpickler) {
    uint64_t bits = 0;
    double value = 0;
    if (!take_unsigned(unpickler, sizeof bits, &bits))
        return false;
    bits = __builtin_bswap64(bits);
    memcpy(&value, &bits, sizeof value);
    return push_number(unpickler, NODE_NUMBER, value);
}

static bool push_text(Unpickler *unpickler, size_t length_bytes) {
    uint64_t length = 0;
    const uint8_t *data =
        take_unsigned(unpickler, length_bytes, &length) ? take(unpickler, length) : NULL;
    return data && push(unpickler, node_text(unpickler->arena, data, length, unpickler->error));
}

static bool push_global(Unpickler *unpickler, const char *module, size_t module_length,
                        const char *name, size_t name_length) {
    enum { LONGEST = 400 };
    Node *node = node_new(unpickler->arena, NODE_FOREIGN, unpickler->error);
    return node &&
           (node->text = arena_printf(unpickler->arena, unpickler->error, "%.*s %.*s",
                                      (int)MIN(module_length, LONGEST), module,
                                      (int)MIN(name_length, LONGEST), name)) &&
           push(unpickler, node);
}

static bool read_global(Unpickler *unpickler) {
    const char *lines[3] = {(const char *)unpickler->at};
    for (int i = 1; i < 3; i++) {
        const uint8_t *end = memchr(unpickler->at, '\n', unpickler->end - unpickler->at);
        if (!end)
            return damaged(unpickler, "it ends early");
        unpickler->at = end + 1;
        lines[i] = (const char *)unpickler->at;
    }
    return push_global(unpickler, lines[0], lines[1] - lines[0] - 1, lines[1],
                       lines[2] - lines[1] - 1);
}

static bool stack_global(Unpickler *unpickler) {
    if (!has(unpickler, 2))
        return false;
    Node **names = unpickler->stack + (unpickler->height -= 2);
    if (names[0]->kind != NODE_TEXT || names[1]->kind != NODE_TEXT)
        return damaged(unpickler, "a global has no name");
    return push_global(unpickler, names[0]->text, SIZE_MAX, names[1]->text, SIZE_MAX);
}

// Removes the last mark, and says how many items lie above it.
static bool pop_mark(Unpickler *unpickler, size_t *count) {
    if (unpickler->mark_count == 0)
        return damaged(unpickler, "a mark is missing");
    *count = unpickler->height - unpickler->marks[--unpickler->mark_count];
    return true;
}

// Moves the top items into a container. Those of a foreign object are dropped.
static bool fill(Unpickler *unpickler, Node *container, size_t count, NodeKind kind) {
    size_t step = kind == NODE_MAP ? 2 : 1;
    Node **items = unpickler->stack + (unpickler->height -= count);
    if (count % step != 0)
        return damaged(unpickler, "a key has no value");
    for (size_t i = 0; container->kind == kind && i < count; i += step) {
        const char *key = kind != NODE_MAP              ? NULL
                          : items[i]->kind == NODE_TEXT ? items[i]->text
                                                        : "";
        if (!node_add(unpickler->arena, container, key, items[i + step - 1], unpickler->error))
            return false;
    }
    return true;
}

static bool extend(Unpickler *unpickler, size_t count, NodeKind kind) {
    return has(unpickler, count + 1) &&
           fill(unpickler, unpickler->stack[unpickler->height - count - 1], count, kind);
}

static bool push_tuple(Unpickler *unpickler, size_t count) {
    Node *tuple = node_new(unpickler->arena, NODE_LIST, unpickler->error);
    return tuple && has(unpickler, count) &&
           (count == 0 || fill(unpickler, tuple, count, NODE_LIST)) && push(unpickler, tuple);
}

// Picklers number the memo from 0, without gaps.
static bool remember(Unpickler *unpickler, uint64_t number) {
    if (!has(unpickler, 1))
        return false;
    Node *top = unpickler->stack[unpickler->height - 1];
    if (number == unpickler->memo_size)
        return ARENA_PUSH(unpickler->arena, unpickler->memo, unpickler->memo_size, top,
                          unpickler->error);
    if (number > unpickler->memo_size)
        return damaged(unpickler, "the memo has a gap");
    unpickler->memo[number] = top;
    return true;
}

static bool recall(Unpickler *unpickler, uint64_t number) {
    return number < unpickler->memo_size ? push(unpickler, unpickler->memo[number])
                                         : damaged(unpickler, "it refers to nothing");
}

static bool reduce(Unpickler *unpickler, bool is_new_object) {
    if (!has(unpickler, 2))
        return false;
    Node *arguments = unpickler->stack[--unpickler->height];
    Node *result = unpickler->stack[--unpickler->height];
    if (result->kind != NODE_FOREIGN || arguments->kind != NODE_LIST)
        return damaged(unpickler, "it calls what is not a global");
    if (is_new_object || strcmp(result->text, "collections OrderedDict") == 0)
        return push(unpickler, node_new(unpickler->arena, NODE_MAP, unpickler->error));
    return unpickler->call(unpickler->context, result->text, arguments, &result,
                           unpickler->error) &&
           push(unpickler, result);
}

// The state replaces a new object. A dictionary's own attributes are dropped.
static bool build(Unpickler *unpickler) {
    if (!has(unpickler, 2))
        return false;
    Node *state = unpickler->stack[--unpickler->height];
    Node *object = unpickler->stack[unpickler->height - 1];
    if (object->kind != NODE_MAP || object->count > 0 || state->kind != NODE_MAP || state == object)
        return true;
    *object = *state;
    *state = (Node){.kind = NODE_MAP}; // so that two nodes never grow one array
    return true;
}

static bool step(Unpickler *unpickler, int opcode) {
    uint64_t number = 0;
    size_t count = 0;
    switch (opcode) {
    case OP_PROTO: return take(unpickler, 1);
    case OP_FRAME: return take(unpickler, 8);
    case OP_MARK:
        if (unpickler->mark_count == MAX_MARKS)
            return FAIL(unpickler->error, "the pickle is nested more than %d deep", MAX_MARKS);
        unpickler->marks[unpickler->mark_count++] = unpickler->height;
        return true;
    case OP_NONE: return push_number(unpickler, NODE_NULL, 0);
    case OP_NEWTRUE:
    case OP_NEWFALSE: return push_number(unpickler, NODE_BOOL, opcode == OP_NEWTRUE);
    case OP_BININT: return push_integer(unpickler, 4, true);
    case OP_BININT1: return push_integer(unpickler, 1, false);
    case OP_BININT2: return push_integer(unpickler, 2, false);
    case OP_LONG1:
        return take_unsigned(unpickler, 1, &number) && push_integer(unpickler, number, true);
    case OP_BINFLOAT: return push_float(unpickler);
    case OP_BINUNICODE:
    case OP_BINBYTES: return push_text(unpickler, 4);
    case OP_SHORT_BINUNICODE:
    case OP_SHORT_BINBYTES: return push_text(unpickler, 1);
    case OP_GLOBAL: return read_global(unpickler);
    case OP_STACK_GLOBAL: return stack_global(unpickler);
    case OP_EMPTY_DICT:
        return push(unpickler, node_new(unpickler->arena, NODE_MAP, unpickler->error));
    case OP_EMPTY_LIST:
    case OP_EMPTY_SET:
    case OP_EMPTY_TUPLE: return push_tuple(unpickler, 0);
    case OP_TUPLE1:
    case OP_TUPLE2:
    case OP_TUPLE3: return push_tuple(unpickler, opcode - OP_TUPLE1 + 1);
    case OP_TUPLE:
    case OP_FROZENSET: return pop_mark(unpickler, &count) && push_tuple(unpickler, count);
    case OP_APPEND: return extend(unpickler, 1, NODE_LIST);
    case OP_APPENDS:
    case OP_ADDITEMS: return pop_mark(unpickler, &count) && extend(unpickler, count, NODE_LIST);
    case OP_SETITEM: return extend(unpickler, 2, NODE_MAP);
    case OP_SETITEMS: return pop_mark(unpickler, &count) && extend(unpickler, count, NODE_MAP);
    case OP_BINPUT: return take_unsigned(unpickler, 1, &number) && remember(unpickler, number);
    case OP_LONG_BINPUT: return take_unsigned(unpickler, 4, &number) && remember(unpickler, number);
    case OP_MEMOIZE: return remember(unpickler, unpickler->memo_size);
    case OP_BINGET: return take_unsigned(unpickler, 1, &number) && recall(unpickler, number);
    case OP_LONG_BINGET: return take_unsigned(unpickler, 4, &number) && recall(unpickler, number);
    case OP_BINPERSID: return has(unpickler, 1);
    case OP_REDUCE:
    case OP_NEWOBJ: return reduce(unpickler, opcode == OP_NEWOBJ);
    case OP_BUILD: return build(unpickler);
    default: return FAIL(unpickler->error, "the pickle has the unknown opcode 0x%02x", opcode);
    }
}

Node *pickle_read(Blob data, PickleCall call, void *context, Arena *arena, Error *error) {
    Unpickler unpickler = {.at = data.data,
                           .end = (const uint8_t *)data.data + data.size,
                           .arena = arena,
                           .error = error,
                           .call = call,
                           .context = context};
    for (const uint8_t *opcode; (opcode = take(&unpickler, 1));) {
        if (*opcode == OP_STOP)
            return has(&unpickler, 1) ? unpickler.stack[unpickler.height - 1] : NULL;
        if (!step(&unpickler, *opcode))
            break;
    }
    return NULL;
}
