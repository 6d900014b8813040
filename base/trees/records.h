// MessagePack, with errors that stick, so that code for a record reads like its layout.
#pragma once

#include "base/frames.h"

#include <msgpack.h>

// Zero is empty. Must not move once used.
typedef struct {
    msgpack_sbuffer buffer;
    msgpack_packer packer;
    bool failed;
} RecordWriter;

void put_list(RecordWriter *writer, size_t count);
void put_integer(RecordWriter *writer, uint64_t value);
void put_real(RecordWriter *writer, double value);
void put_bool(RecordWriter *writer, bool value);
void put_text(RecordWriter *writer, const char *text);
void put_bytes(RecordWriter *writer, const void *data, size_t size);

// The head of a map; `count` keys and values follow in turn.
void put_map(RecordWriter *writer, size_t count);

// A path is bytes, because it need not be UTF-8.
void put_path(RecordWriter *writer, const char *path);

// Appends bytes that are already MessagePack.
void put_encoded(RecordWriter *writer, Blob encoded);

// Moves what was written into the arena, and leaves the writer empty and without memory.
bool record_writer_take(RecordWriter *writer, Arena *arena, Blob *out, Error *error);
void record_writer_free(RecordWriter *writer);

// Walks the items of one list. After a mismatch, `*failed` is set and all results are harmless.
typedef struct {
    const msgpack_object *next;
    int left;
    Arena *arena;
    bool *failed;
} Cursor;

// Decodes the record at `*offset` in `block` and moves past it. The cursor lives until `unpacked`
// is reused or destroyed. Texts are copied to the arena.
Cursor record_read(Blob block, size_t *offset, msgpack_unpacked *unpacked, Arena *arena,
                   bool *failed);

Cursor take_list(Cursor *cursor);
uint64_t take_integer(Cursor *cursor, uint64_t least, uint64_t most);
int64_t take_count(Cursor *cursor); // small enough that 30,000 of them can be added
double take_real(Cursor *cursor);
bool take_bool(Cursor *cursor);
const char *take_text(Cursor *cursor); // text or a path
Blob take_bytes(Cursor *cursor);

// Zeroed room for one item of `size` bytes for each that is left in the list.
void *take_room(Cursor *list, size_t size);
