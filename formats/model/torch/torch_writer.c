#include "formats/model/torch/torch_writer.h"

#include "base/names.h"
#include "base/util.h"
#include "formats/model/torch/pickle_opcodes.h"
#include "formats/model/torch/torch_archive.h"

#include <stdlib.h>
#include <string.h>
#include <zip.h>

enum { MAX_DEPTH = 40, PROTOCOL = 2 };
#define MAX_PICKLE_BYTES (64 * MIB)

typedef struct {
    FILE *pickle;
    zip_t *zip;
    Arena arena;
    Names views; // numbered as the storages
    Error *error;
} Writer;

static void put_byte(Writer *writer, int byte) {
    fputc(byte, writer->pickle);
}

static void put_global(Writer *writer, const char *module, const char *name) {
    fprintf(writer->pickle, "%c%s\n%s\n", OP_GLOBAL, module, name);
}

static void put_text(Writer *writer, const char *text) {
    uint32_t length = strlen(text);
    put_byte(writer, OP_BINUNICODE);
    fwrite(&length, sizeof length, 1, writer->pickle);
    fputs(text, writer->pickle);
}

static void put_integer(Writer *writer, int64_t value) {
    put_byte(writer, OP_LONG1);
    put_byte(writer, sizeof value);
    fwrite(&value, sizeof value, 1, writer->pickle);
}

static void put_float(Writer *writer, double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bits = __builtin_bswap64(bits);
    put_byte(writer, OP_BINFLOAT);
    fwrite(&bits, sizeof bits, 1, writer->pickle);
}

// The data must stay until the archive is closed.
static bool add_member(Writer *writer, const char *name, const void *data, size_t size) {
    zip_source_t *source = zip_source_buffer(writer->zip, data, size, 0);
    zip_int64_t index = source ? zip_file_add(writer->zip, name, source, 0) : -1;
    if (index < 0)
        zip_source_free(source);
    return (index >= 0 && zip_set_file_compression(writer->zip, index, ZIP_CM_STORE, 0) == 0) ||
           FAIL(writer->error, "%s", zip_strerror(writer->zip));
}

// Narrower floats become float32, and all integers int64; loading converts them back.
static bool add_storage(Writer *writer, const Tensor *tensor, const char *key) {
    double *values = ARENA_ARRAY(&writer->arena, double, tensor->count, writer->error);
    const char *name = arena_printf(&writer->arena, writer->error, "model/data/%s", key);
    if (!values || !name || !tensor->read(tensor, values, writer->error))
        return false;
    size_t size = tensor->type == NUMBER_F64 || tensor->type > NUMBER_BF16 ? 8 : 4;
    for (int64_t i = 0; tensor->type != NUMBER_F64 && i < tensor->count; i++)
        if (size == 4)
            memcpy((char *)values + i * size, &(float){(float)values[i]}, size);
        else
            memcpy(values + i, &(int64_t){(int64_t)values[i]}, size);
    return add_member(writer, name, values, tensor->count * size);
}

// _rebuild_tensor_v2(storage, offset, shape, strides, requires_grad, backward_hooks), where the
// storage is the persistent id ("storage", type, key, device, size).
static bool put_tensor(Writer *writer, const Tensor *tensor) {
    char identity[400], key[16];
    int known = writer->views.count;
    int number = names_add(&writer->views, torch_tensor_identity(tensor, identity, sizeof identity),
                           writer->error);
    snprintf(key, sizeof key, "%d", number);
    if (number < 0 || (number == known && !add_storage(writer, tensor, key)))
        return false;
    put_global(writer, "torch._utils", "_rebuild_tensor_v2");
    put_byte(writer, OP_MARK); // of the arguments
    put_byte(writer, OP_MARK); // of the id
    put_text(writer, "storage");
    put_global(writer, "torch",
               tensor->type == NUMBER_F64   ? "DoubleStorage"
               : tensor->type > NUMBER_BF16 ? "LongStorage"
                                            : "FloatStorage");
    put_text(writer, key);
    put_text(writer, "cpu");
    put_integer(writer, tensor->count);
    put_byte(writer, OP_TUPLE);
    put_byte(writer, OP_BINPERSID);
    put_integer(writer, 0);
    for (int strides = 0; strides < 2; strides++) {
        put_byte(writer, OP_MARK);
        for (int axis = 0; axis < tensor->rank; axis++) {
            int64_t stride = 1;
            for (int later = axis + 1; tensor->count && later < tensor->rank; later++)
                stride *= tensor->shape[later];
            put_integer(writer, strides ? stride : tensor->shape[axis]);
        }
        put_byte(writer, OP_TUPLE);
    }
    put_byte(writer, OP_NEWFALSE);
    put_global(writer, "collections", "OrderedDict");
    put_byte(writer, OP_EMPTY_TUPLE);
    put_byte(writer, OP_REDUCE); // OrderedDict()
    put_byte(writer, OP_TUPLE);
    put_byte(writer, OP_REDUCE);
    return true;
}

static bool put_node(Writer *writer, const Node *node, int depth) { // NOLINT(misc-no-recursion)
    if (depth > MAX_DEPTH || (size_t)ftell(writer->pickle) > MAX_PICKLE_BYTES)
        return FAIL(writer->error, "the settings are too large or nested too deeply");
    switch (node->kind) {
    case NODE_NULL: put_byte(writer, OP_NONE); return true;
    case NODE_BOOL: put_byte(writer, node->number ? OP_NEWTRUE : OP_NEWFALSE); return true;
    case NODE_TEXT: put_text(writer, node->text); return true;
    case NODE_TENSOR: return put_tensor(writer, node->tensor);
    case NODE_FOREIGN:
        return FAIL(writer->error, "the settings hold a Python object, %s", node->text);
    case NODE_NUMBER:
        if (node_was_integer(node))
            put_integer(writer, (int64_t)node->number);
        else
            put_float(writer, node->number);
        return true;
    default: break;
    }
    put_byte(writer, node->kind == NODE_MAP ? OP_EMPTY_DICT : OP_EMPTY_LIST);
    put_byte(writer, OP_MARK);
    for (const Entry *each = node->entries; each < node->entries + node->count; each++) {
        if (node->kind == NODE_MAP)
            put_text(writer, each->key);
        if (!put_node(writer, each->value, depth + 1))
            return false;
    }
    put_byte(writer, node->kind == NODE_MAP ? OP_SETITEMS : OP_APPENDS);
    return true;
}

static bool copy_out(zip_source_t *source, FILE *out, Error *error) {
    char block[64 * KIB];
    zip_int64_t count = zip_source_open(source);
    while (count >= 0 && (count = zip_source_read(source, block, sizeof block)) > 0)
        fwrite(block, 1, count, out);
    return count == 0 || FAIL(error, "%s", zip_error_strerror(zip_source_error(source)));
}

// The archive is made in memory, since libzip would replace a file rather than write to it.
bool torch_write(const Node *root, Budget *budget, FILE *out, Error *error) {
    char *pickle = NULL;
    size_t size = 0;
    zip_source_t *memory = zip_source_buffer_create(NULL, 0, 0, NULL);
    Writer writer = {.pickle = open_memstream(&pickle, &size),
                     .zip = memory ? zip_open_from_source(memory, ZIP_TRUNCATE, NULL) : NULL,
                     .arena.budget = budget,
                     .error = error};
    writer.views.arena = &writer.arena;
    if (writer.zip)
        zip_source_keep(memory);
    bool ok = (writer.pickle && writer.zip) || FAIL_NO_MEMORY(error);
    ok = ok && fprintf(writer.pickle, "%c%c", OP_PROTO, PROTOCOL) > 0 &&
         put_node(&writer, root, 0) &&
         ((fputc(OP_STOP, writer.pickle) > 0 && fflush(writer.pickle) == 0) ||
          FAIL_NO_MEMORY(error)) &&
         add_member(&writer, "model/data.pkl", pickle, size) &&
         add_member(&writer, "model/version", "3\n", 2) &&
         (zip_close(writer.zip) == 0 || FAIL(error, "%s", zip_strerror(writer.zip)));
    if (!ok && writer.zip)
        zip_discard(writer.zip);
    ok = ok && copy_out(memory, out, error);
    zip_source_free(memory);
    if (writer.pickle)
        fclose(writer.pickle);
    free(pickle);
    arena_free(&writer.arena);
    return ok;
}
