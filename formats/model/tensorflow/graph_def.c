#include "formats/model/tensorflow/graph_def.h"

#include "base/names.h"
#include "base/util.h"

#include <string.h>

// Field numbers, from TensorFlow's .proto files.
enum { GRAPH_NODE = 1, NODE_NAME = 1, NODE_OP = 2, NODE_INPUT = 3, NODE_ATTRIBUTE = 5 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2, ATTRIBUTE_TENSOR = 8, SHAPE_AXIS = 2, AXIS_SIZE = 1 };
enum {
    TENSOR_TYPE = 1,
    TENSOR_SHAPE = 2,
    TENSOR_CONTENT = 4,
    TENSOR_FLOATS = 5,
    TENSOR_DOUBLES = 6,
    TENSOR_STRINGS = 8
};
enum { TYPE_FLOAT = 1, TYPE_DOUBLE = 2, TYPE_STRING = 7 };

// A field's key is its number, and then three bits of its wire type.
enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

typedef struct {
    uint64_t number, value;
    Blob bytes;
} Field;

static bool take_varint(Blob *rest, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && rest->size > 0; shift += 7) {
        const uint8_t *byte = rest->data;
        *rest = (Blob){byte + 1, rest->size - 1};
        *value |= (uint64_t)(*byte & 127) << shift;
        if (*byte < 128)
            return true;
    }
    return false;
}

// False at the end, or at damage, which leaves `message` as it was.
static bool take_field(Blob *message, Field *field) {
    Blob rest = *message;
    uint64_t key = 0;
    *field = (Field){0};
    if (!take_varint(&rest, &key))
        return false;
    uint64_t wire = key & 7, size = wire == WIRE_FIXED64 ? 8 : wire == WIRE_FIXED32 ? 4 : 0;
    bool valid = wire == WIRE_VARINT  ? take_varint(&rest, &field->value)
                 : wire == WIRE_BYTES ? take_varint(&rest, &size)
                                      : size > 0;
    if (!valid || size > rest.size)
        return false;
    field->number = key >> 3;
    field->bytes = (Blob){rest.data, size};
    *message = (Blob){(const char *)rest.data + size, rest.size - size};
    return true;
}

// The first field of that number, or an empty one.
static Field find(Blob message, uint64_t number) {
    for (Field field; take_field(&message, &field);)
        if (field.number == number)
            return field;
    return (Field){.bytes = {"", 0}};
}

static bool ends_with(Blob text, const char *end) {
    size_t length = strlen(end);
    return text.size >= length &&
           memcmp((const char *)text.data + text.size - length, end, length) == 0;
}

static bool equals(Blob text, const char *other) {
    return text.size == strlen(other) && ends_with(text, other);
}

bool graph_def_starts(Blob start) {
    uint64_t key = 0, size = 0;
    Field name, op;
    return take_varint(&start, &key) && key == (GRAPH_NODE << 3 | WIRE_BYTES) &&
           take_varint(&start, &size) && take_field(&start, &name) && name.number == NODE_NAME &&
           name.bytes.size > 0 && take_field(&start, &op) && op.number == NODE_OP &&
           (equals(op.bytes, "Const") || equals(op.bytes, "Placeholder"));
}

static Blob tensor_of(Blob node) {
    for (Field field; take_field(&node, &field);)
        if (field.number == NODE_ATTRIBUTE && equals(find(field.bytes, ENTRY_KEY).bytes, "value"))
            return find(find(field.bytes, ENTRY_VALUE).bytes, ATTRIBUTE_TENSOR).bytes;
    return (Blob){"", 0};
}

// Where fewer values are stored than the shape has, the last one repeats; none means zeros.
static bool read_values(const Tensor *tensor, double *out, Error *error) {
    const Blob *stored = tensor->source;
    size_t count = MIN(stored->size / number_size(tensor->type), (size_t)tensor->count);
    (void)error;
    numbers_to_double(tensor->type, stored->data, 0, count, out);
    for (size_t i = count; i < (size_t)tensor->count; i++)
        out[i] = count ? out[count - 1] : 0;
    return true;
}

static Node *read_variable(Blob message, Arena *arena, Error *error) {
    uint64_t type = find(message, TENSOR_TYPE).value;
    Tensor tensor = {
        .type = type == TYPE_FLOAT ? NUMBER_F32 : NUMBER_F64, .count = 1, .read = read_values};
    bool valid = type == TYPE_FLOAT || type == TYPE_DOUBLE;
    Blob shape = find(message, TENSOR_SHAPE).bytes;
    for (Field axis; valid && take_field(&shape, &axis);) {
        uint64_t size = find(axis.bytes, AXIS_SIZE).value;
        valid = axis.number == SHAPE_AXIS && tensor.rank < MAX_TENSOR_RANK &&
                size <= MAX_TENSOR_VALUES && (tensor.count *= (int64_t)size) <= MAX_TENSOR_VALUES;
        if (valid)
            tensor.shape[tensor.rank++] = (int64_t)size;
    }
    Blob stored = find(message, TENSOR_CONTENT).bytes;
    if (stored.size)
        valid = valid && stored.size == tensor.count * number_size(tensor.type);
    else
        stored = find(message, type == TYPE_FLOAT ? TENSOR_FLOATS : TENSOR_DOUBLES).bytes;
    if (!valid) {
        error_set(error, "it is damaged, too large, or neither float32 nor float64");
        return NULL;
    }
    const Blob *source = arena_copy(arena, &stored, sizeof stored, error);
    return source ? node_tensor(arena, &tensor, source, error) : NULL;
}

// Freezing turns variables into constants, and leaves the nodes that read them.
static bool find_variables(Blob graph, Names *variables, Error *error) {
    for (Field node; take_field(&graph, &node);) {
        Blob name = find(node.bytes, NODE_NAME).bytes, input = find(node.bytes, NODE_INPUT).bytes;
        if (node.number == GRAPH_NODE &&
            (ends_with(name, "/read") || ends_with(name, "ReadVariableOp")) &&
            names_add_bytes(variables, input.data, input.size, error) < 0)
            return false;
    }
    return graph.size == 0 || FAIL(error, "the graph is cut short or damaged");
}

Node *graph_def_read(Blob graph, Arena *arena, Error *error) {
    Names variables = {.arena = arena};
    Node *constants =
        find_variables(graph, &variables, error) ? node_new(arena, NODE_MAP, error) : NULL;
    for (Field node; constants && take_field(&graph, &node);) {
        if (node.number != GRAPH_NODE || !equals(find(node.bytes, NODE_OP).bytes, "Const"))
            continue;
        Blob name = find(node.bytes, NODE_NAME).bytes, tensor = tensor_of(node.bytes);
        Blob text = find(tensor, TENSOR_STRINGS).bytes;
        bool is_text = find(tensor, TENSOR_TYPE).value == TYPE_STRING;
        if (!is_text && names_find_bytes(&variables, name.data, name.size) < 0)
            continue;
        Node *key = node_text(arena, name.data, name.size, error);
        if (!key)
            return NULL;
        Node *value = is_text ? node_text(arena, text.data, text.size, error)
                              : read_variable(tensor, arena, error);
        if (!node_add(arena, constants, key->text, value, error)) {
            error_prefix(error, "%s", key->text);
            return NULL;
        }
    }
    return constants;
}
