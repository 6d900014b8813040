#include "base/trees/records.h"

#include <string.h>

static msgpack_packer *packer_of(RecordWriter *writer) {
    msgpack_packer_init(&writer->packer, &writer->buffer, msgpack_sbuffer_write);
    return &writer->packer;
}

void put_list(RecordWriter *writer, size_t count) {
    writer->failed |= msgpack_pack_array(packer_of(writer), count) != 0;
}

void put_map(RecordWriter *writer, size_t count) {
    writer->failed |= msgpack_pack_map(packer_of(writer), count) != 0;
}

void put_integer(RecordWriter *writer, uint64_t value) {
    writer->failed |= msgpack_pack_uint64(packer_of(writer), value) != 0;
}

void put_real(RecordWriter *writer, double value) {
    writer->failed |= msgpack_pack_double(packer_of(writer), value) != 0;
}

void put_bool(RecordWriter *writer, bool value) {
    writer->failed |= (value ? msgpack_pack_true : msgpack_pack_false)(packer_of(writer)) != 0;
}

void put_encoded(RecordWriter *writer, Blob encoded) {
    writer->failed |= msgpack_sbuffer_write(&writer->buffer, encoded.data, encoded.size) != 0;
}

void put_text(RecordWriter *writer, const char *text) {
    writer->failed |= msgpack_pack_str(packer_of(writer), strlen(text)) != 0;
    put_encoded(writer, (Blob){text, strlen(text)});
}

void put_bytes(RecordWriter *writer, const void *data, size_t size) {
    writer->failed |= msgpack_pack_bin(packer_of(writer), size) != 0;
    put_encoded(writer, (Blob){data, size});
}

void put_path(RecordWriter *writer, const char *path) {
    put_bytes(writer, path, strlen(path));
}

bool record_writer_take(RecordWriter *writer, Arena *arena, Blob *out, Error *error) {
    out->size = writer->buffer.size;
    out->data = arena_copy(arena, writer->buffer.data, out->size, error);
    bool ok = out->data && (!writer->failed || FAIL_NO_MEMORY(error));
    record_writer_free(writer);
    return ok;
}

void record_writer_free(RecordWriter *writer) {
    msgpack_sbuffer_destroy(&writer->buffer);
    *writer = (RecordWriter){0};
}

static const msgpack_object *take(Cursor *cursor, msgpack_object_type type) {
    *cursor->failed |= cursor->left == 0 || cursor->next->type != type;
    if (*cursor->failed) {
        cursor->left = 0;
        return NULL;
    }
    cursor->left--;
    return cursor->next++;
}

Cursor record_read(Blob block, size_t *offset, msgpack_unpacked *unpacked, Arena *arena,
                   bool *failed) {
    bool ok =
        msgpack_unpack_next(unpacked, block.data, block.size, offset) == MSGPACK_UNPACK_SUCCESS;
    Cursor top = {.next = &unpacked->data, .left = ok, .arena = arena, .failed = failed};
    return take_list(&top);
}

Cursor take_list(Cursor *cursor) {
    const msgpack_object *list = take(cursor, MSGPACK_OBJECT_ARRAY);
    int count = list && list->via.array.size <= INT32_MAX ? (int)list->via.array.size : 0;
    return (Cursor){.next = list ? list->via.array.ptr : NULL,
                    .left = count,
                    .arena = cursor->arena,
                    .failed = cursor->failed};
}

uint64_t take_integer(Cursor *cursor, uint64_t least, uint64_t most) {
    const msgpack_object *number = take(cursor, MSGPACK_OBJECT_POSITIVE_INTEGER);
    if (number && number->via.u64 >= least && number->via.u64 <= most)
        return number->via.u64;
    *cursor->failed = true;
    return least;
}

int64_t take_count(Cursor *cursor) {
    return (int64_t)take_integer(cursor, 0, (uint64_t)1 << 48);
}

double take_real(Cursor *cursor) {
    const msgpack_object *number = take(cursor, MSGPACK_OBJECT_FLOAT64);
    return number ? number->via.f64 : 0;
}

bool take_bool(Cursor *cursor) {
    const msgpack_object *value = take(cursor, MSGPACK_OBJECT_BOOLEAN);
    return value && value->via.boolean;
}

const char *take_text(Cursor *cursor) {
    bool is_path = cursor->left > 0 && cursor->next->type == MSGPACK_OBJECT_BIN;
    const msgpack_object *value = take(cursor, is_path ? MSGPACK_OBJECT_BIN : MSGPACK_OBJECT_STR);
    if (!value)
        return "";
    Error error;
    size_t size = is_path ? value->via.bin.size : value->via.str.size;
    char *text = ARENA_ZEROED(cursor->arena, char, size + 1, &error);
    *cursor->failed |= !text;
    return text && size ? memcpy(text, is_path ? value->via.bin.ptr : value->via.str.ptr, size)
                        : "";
}

Blob take_bytes(Cursor *cursor) {
    const msgpack_object *value = take(cursor, MSGPACK_OBJECT_BIN);
    if (!value)
        return (Blob){"", 0};
    Error error;
    const void *copy = arena_copy(cursor->arena, value->via.bin.ptr, value->via.bin.size, &error);
    *cursor->failed |= !copy;
    return copy ? (Blob){copy, value->via.bin.size} : (Blob){"", 0};
}

void *take_room(Cursor *list, size_t size) {
    Error error;
    void *room = arena_zeroed(list->arena, list->left, size, &error);
    if (!room) {
        *list->failed = true;
        list->left = 0;
    }
    return room;
}
