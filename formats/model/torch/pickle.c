#include "formats/model/torch/pickle.h"

#include "base/util.h"

#include <string.h>

enum { MAX_MARKS = 1000 }; // containers that are open at once

// The opcodes of protocols 2 to 5 that describe data.
enum {
    OP_MARK = '(',
    OP_STOP = '.',
    OP_BINFLOAT = 'G',
    OP_BININT = 'J',
    OP_BININT1 = 'K',
    OP_BININT2 = 'M',
    OP_NONE = 'N',
    OP_BINPERSID = 'Q',
    OP_REDUCE = 'R',
    OP_BINUNICODE = 'X',
    OP_BINBYTES = 'B',
    OP_SHORT_BINBYTES = 'C',
    OP_EMPTY_LIST = ']',
    OP_APPEND = 'a',
    OP_BUILD = 'b',
    OP_GLOBAL = 'c',
    OP_APPENDS = 'e',
    OP_BINGET = 'h',
    OP_LONG_BINGET = 'j',
    OP_BINPUT = 'q',
    OP_LONG_BINPUT = 'r',
    OP_SETITEM = 's',
    OP_TUPLE = 't',
    OP_SETITEMS = 'u',
    OP_EMPTY_DICT = '}',
    OP_EMPTY_TUPLE = ')',
    OP_PROTO = 0x80,
    OP_NEWOBJ = 0x81,
    OP_TUPLE1 = 0x85,
    OP_TUPLE2 = 0x86,
    OP_TUPLE3 = 0x87,
    OP_NEWTRUE = 0x88,
    OP_NEWFALSE = 0x89,
    OP_LONG1 = 0x8a,
    OP_SHORT_BINUNICODE = 0x8c,
    OP_EMPTY_SET = 0x8f,
    OP_ADDITEMS = 0x90,
    OP_FROZENSET = 0x91,
    OP_STACK_GLOBAL = 0x93,
    OP_MEMOIZE = 0x94,
    OP_FRAME = 0x95,
};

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
} Machine;

static bool damaged(Machine *machine, const char *why) {
    return FAIL(machine->error, "the pickle is damaged: %s", why);
}

// NULL on failure.
static const uint8_t *take(Machine *machine, size_t bytes) {
    if (bytes > (size_t)(machine->end - machine->at)) {
        damaged(machine, "it ends early");
        return NULL;
    }
    machine->at += bytes;
    return machine->at - bytes;
}

static bool take_unsigned(Machine *machine, size_t bytes, uint64_t *value) {
    const uint8_t *data = take(machine, bytes);
    *value = 0;
    for (size_t i = bytes; data && i--;)
        *value = *value << 8 | data[i];
    return data != NULL;
}

static bool push(Machine *machine, Node *node) {
    if (node && machine->height == machine->stack_size &&
        !ARENA_PUSH(machine->arena, machine->stack, machine->stack_size, node, machine->error))
        return false;
    if (node)
        machine->stack[machine->height++] = node;
    return node != NULL;
}

static bool has(Machine *machine, size_t count) {
    size_t floor = machine->mark_count ? machine->marks[machine->mark_count - 1] : 0;
    return machine->height - floor >= count || damaged(machine, "an operand is missing");
}

static bool push_number(Machine *machine, NodeKind kind, double number) {
    return push(machine, node_number(machine->arena, kind, number, machine->error));
}

static bool push_integer(Machine *machine, size_t bytes, bool is_signed) {
    const uint8_t *data = take(machine, bytes);
    double value = data && bytes && is_signed && data[bytes - 1] >= 0x80 ? -1 : 0;
    for (size_t i = bytes; data && i--;)
        value = value * 256 + data[i];
    return data && push(machine, node_integer(machine->arena, value, machine->error));
}

static bool push_float(Machine *machine) {
    uint64_t bits = 0;
    double value = 0;
    if (!take_unsigned(machine, sizeof bits, &bits))
        return false;
    bits = __builtin_bswap64(bits);
    memcpy(&value, &bits, sizeof value);
    return push_number(machine, NODE_NUMBER, value);
}

static bool push_text(Machine *machine, size_t length_bytes) {
    uint64_t length = 0;
    const uint8_t *data =
        take_unsigned(machine, length_bytes, &length) ? take(machine, length) : NULL;
    return data && push(machine, node_text(machine->arena, data, length, machine->error));
}

static bool push_global(Machine *machine, const char *module, size_t module_length,
                        const char *name, size_t name_length) {
    enum { LONGEST = 400 };
    Node *node = node_new(machine->arena, NODE_FOREIGN, machine->error);
    return node &&
           (node->text = arena_printf(machine->arena, machine->error, "%.*s %.*s",
                                      (int)MIN(module_length, LONGEST), module,
                                      (int)MIN(name_length, LONGEST), name)) &&
           push(machine, node);
}

static bool read_global(Machine *machine) {
    const char *lines[3] = {(const char *)machine->at};
    for (int i = 1; i < 3; i++) {
        const uint8_t *end = memchr(machine->at, '\n', machine->end - machine->at);
        if (!end)
            return damaged(machine, "it ends early");
        machine->at = end + 1;
        lines[i] = (const char *)machine->at;
    }
    return push_global(machine, lines[0], lines[1] - lines[0] - 1, lines[1],
                       lines[2] - lines[1] - 1);
}

static bool stack_global(Machine *machine) {
    if (!has(machine, 2))
        return false;
    Node **names = machine->stack + (machine->height -= 2);
    if (names[0]->kind != NODE_TEXT || names[1]->kind != NODE_TEXT)
        return damaged(machine, "a global has no name");
    return push_global(machine, names[0]->text, SIZE_MAX, names[1]->text, SIZE_MAX);
}

// Removes the last mark, and says how many items lie above it.
static bool pop_mark(Machine *machine, size_t *count) {
    if (machine->mark_count == 0)
        return damaged(machine, "a mark is missing");
    *count = machine->height - machine->marks[--machine->mark_count];
    return true;
}

// Moves the top items into a container. Those of a foreign object are dropped.
static bool fill(Machine *machine, Node *container, size_t count, NodeKind kind) {
    size_t step = kind == NODE_MAP ? 2 : 1;
    Node **items = machine->stack + (machine->height -= count);
    if (count % step != 0)
        return damaged(machine, "a key has no value");
    for (size_t i = 0; container->kind == kind && i < count; i += step) {
        const char *key = kind != NODE_MAP              ? NULL
                          : items[i]->kind == NODE_TEXT ? items[i]->text
                                                        : "";
        if (!node_add(machine->arena, container, key, items[i + step - 1], machine->error))
            return false;
    }
    return true;
}

static bool extend(Machine *machine, size_t count, NodeKind kind) {
    return has(machine, count + 1) &&
           fill(machine, machine->stack[machine->height - count - 1], count, kind);
}

static bool push_tuple(Machine *machine, size_t count) {
    Node *tuple = node_new(machine->arena, NODE_LIST, machine->error);
    return tuple && has(machine, count) && (count == 0 || fill(machine, tuple, count, NODE_LIST)) &&
           push(machine, tuple);
}

// Picklers number the memo from 0, without gaps.
static bool remember(Machine *machine, uint64_t number) {
    if (!has(machine, 1))
        return false;
    Node *top = machine->stack[machine->height - 1];
    if (number == machine->memo_size)
        return ARENA_PUSH(machine->arena, machine->memo, machine->memo_size, top, machine->error);
    if (number > machine->memo_size)
        return damaged(machine, "the memo has a gap");
    machine->memo[number] = top;
    return true;
}

static bool recall(Machine *machine, uint64_t number) {
    return number < machine->memo_size ? push(machine, machine->memo[number])
                                       : damaged(machine, "it refers to nothing");
}

static bool reduce(Machine *machine, bool is_new_object) {
    if (!has(machine, 2))
        return false;
    Node *arguments = machine->stack[--machine->height];
    Node *result = machine->stack[--machine->height];
    if (result->kind != NODE_FOREIGN || arguments->kind != NODE_LIST)
        return damaged(machine, "it calls what is not a global");
    if (is_new_object || strcmp(result->text, "collections OrderedDict") == 0)
        return push(machine, node_new(machine->arena, NODE_MAP, machine->error));
    return machine->call(machine->context, result->text, arguments, &result, machine->error) &&
           push(machine, result);
}

// The state replaces a new object. A dictionary's own attributes are dropped.
static bool build(Machine *machine) {
    if (!has(machine, 2))
        return false;
    Node *state = machine->stack[--machine->height];
    Node *object = machine->stack[machine->height - 1];
    if (object->kind != NODE_MAP || object->count > 0 || state->kind != NODE_MAP || state == object)
        return true;
    *object = *state;
    *state = (Node){.kind = NODE_MAP}; // so that two nodes never grow one array
    return true;
}

static bool step(Machine *machine, int opcode) {
    uint64_t number = 0;
    size_t count = 0;
    switch (opcode) {
    case OP_PROTO: return take(machine, 1);
    case OP_FRAME: return take(machine, 8);
    case OP_MARK:
        if (machine->mark_count == MAX_MARKS)
            return FAIL(machine->error, "the pickle is nested more than %d deep", MAX_MARKS);
        machine->marks[machine->mark_count++] = machine->height;
        return true;
    case OP_NONE: return push_number(machine, NODE_NULL, 0);
    case OP_NEWTRUE:
    case OP_NEWFALSE: return push_number(machine, NODE_BOOL, opcode == OP_NEWTRUE);
    case OP_BININT: return push_integer(machine, 4, true);
    case OP_BININT1: return push_integer(machine, 1, false);
    case OP_BININT2: return push_integer(machine, 2, false);
    case OP_LONG1: return take_unsigned(machine, 1, &number) && push_integer(machine, number, true);
    case OP_BINFLOAT: return push_float(machine);
    case OP_BINUNICODE:
    case OP_BINBYTES: return push_text(machine, 4);
    case OP_SHORT_BINUNICODE:
    case OP_SHORT_BINBYTES: return push_text(machine, 1);
    case OP_GLOBAL: return read_global(machine);
    case OP_STACK_GLOBAL: return stack_global(machine);
    case OP_EMPTY_DICT: return push(machine, node_new(machine->arena, NODE_MAP, machine->error));
    case OP_EMPTY_LIST:
    case OP_EMPTY_SET:
    case OP_EMPTY_TUPLE: return push_tuple(machine, 0);
    case OP_TUPLE1:
    case OP_TUPLE2:
    case OP_TUPLE3: return push_tuple(machine, opcode - OP_TUPLE1 + 1);
    case OP_TUPLE:
    case OP_FROZENSET: return pop_mark(machine, &count) && push_tuple(machine, count);
    case OP_APPEND: return extend(machine, 1, NODE_LIST);
    case OP_APPENDS:
    case OP_ADDITEMS: return pop_mark(machine, &count) && extend(machine, count, NODE_LIST);
    case OP_SETITEM: return extend(machine, 2, NODE_MAP);
    case OP_SETITEMS: return pop_mark(machine, &count) && extend(machine, count, NODE_MAP);
    case OP_BINPUT: return take_unsigned(machine, 1, &number) && remember(machine, number);
    case OP_LONG_BINPUT: return take_unsigned(machine, 4, &number) && remember(machine, number);
    case OP_MEMOIZE: return remember(machine, machine->memo_size);
    case OP_BINGET: return take_unsigned(machine, 1, &number) && recall(machine, number);
    case OP_LONG_BINGET: return take_unsigned(machine, 4, &number) && recall(machine, number);
    case OP_BINPERSID: return has(machine, 1);
    case OP_REDUCE:
    case OP_NEWOBJ: return reduce(machine, opcode == OP_NEWOBJ);
    case OP_BUILD: return build(machine);
    default: return FAIL(machine->error, "the pickle has the unknown opcode 0x%02x", opcode);
    }
}

Node *pickle_read(Blob data, PickleCall call, void *context, Arena *arena, Error *error) {
    Machine machine = {.at = data.data,
                       .end = (const uint8_t *)data.data + data.size,
                       .arena = arena,
                       .error = error,
                       .call = call,
                       .context = context};
    for (const uint8_t *opcode; (opcode = take(&machine, 1));) {
        if (*opcode == OP_STOP)
            return has(&machine, 1) ? machine.stack[machine.height - 1] : NULL;
        if (!step(&machine, *opcode))
            break;
    }
    return NULL;
}
