#include "formats/data/lmdb/lmdb_writer.h"

#include "base/util.h"
#include "formats/data/arrays/array_table.h"

#include <inttypes.h>
#include <lmdb.h>
#include <stdio.h>
#include <string.h>

#define TRANSACTION_BYTES (2 * MIB)

typedef enum { LISTED_ATOMS, LISTED_SYSTEM, LISTED_COUNT } Listed;

static bool check(const LmdbWriter *writer, int status, Error *error) {
    return status == MDB_SUCCESS ||
           FAIL(error, "cannot write %s: %s", writer->name, mdb_strerror(status));
}

static bool open_environment(LmdbWriter *writer, Error *error) {
    return check(writer, mdb_env_create(&writer->environment), error) &&
           check(writer, mdb_env_set_mapsize(writer->environment, writer->most_bytes), error) &&
           check(writer,
                 mdb_env_open(writer->environment, writer->folder, MDB_NOSYNC | MDB_NOLOCK, 0666),
                 error);
}

bool lmdb_writer_open(LmdbWriter *writer, const char *folder, const char *name, const Names *types,
                      size_t most_bytes, Budget *budget, Error *error) {
    *writer = (LmdbWriter){
        .folder = folder,
        .name = name,
        .budget = budget,
        .most_bytes = ROUND_UP(most_bytes, MIB),
        .types = types,
        .last_system = -1,
        .listed = disk_array_new(LISTED_COUNT * sizeof(int64_t), disk_array_share(budget), budget)};
    return open_environment(writer, error);
}

// LMDB holds a transaction's pages in memory, and they may be half empty. `bytes` come on top.
static bool charge_for(LmdbWriter *writer, size_t bytes, Error *error) {
    const size_t held = MAX(writer->charged, 2 * TRANSACTION_BYTES + bytes);
    if (!budget_charge(writer->budget, held - writer->charged, error))
        return false;
    writer->charged = held;
    return true;
}

// Closing the database drops the pages that it has mapped, which count as the process's memory.
static bool commit(LmdbWriter *writer, Error *error) {
    int status = mdb_txn_commit(writer->transaction);
    mdb_env_close(writer->environment);
    writer->transaction = NULL;
    writer->environment = NULL;
    writer->uncommitted_bytes = 0;
    return check(writer, status, error);
}

// Returns room for the value, or NULL. Keys must ascend.
static char *reserve(LmdbWriter *writer, const char *key_text, size_t bytes, Error *error) {
    MDB_val key = {strlen(key_text), (void *)key_text}, value = {bytes, NULL};
    MDB_dbi table = 0;
    bool ok =
        (!writer->frame.failed || FAIL_NO_MEMORY(error)) &&
        (writer->uncommitted_bytes < TRANSACTION_BYTES ||
         (commit(writer, error) && open_environment(writer, error))) &&
        (writer->transaction ||
         check(writer, mdb_txn_begin(writer->environment, NULL, 0, &writer->transaction), error)) &&
        check(writer, mdb_dbi_open(writer->transaction, NULL, 0, &table), error) &&
        check(writer, mdb_put(writer->transaction, table, &key, &value, MDB_APPEND | MDB_RESERVE),
              error);
    writer->uncommitted_bytes += bytes;
    return ok ? value.mv_data : NULL;
}

// Empties `writer->frame` into `out`, unless that is NULL, at `*offset`.
static void move_record(LmdbWriter *writer, char *out, size_t *offset) {
    msgpack_sbuffer *buffer = &writer->frame.buffer;
    if (out)
        memcpy(out + *offset, buffer->data, buffer->size);
    *offset += buffer->size;
    buffer->size = 0;
}

static const char *key_of(const char *array) {
    const char *key = array_info(array)->lmdb_key;
    return key ? key : array;
}

static void put_shape(RecordWriter *record, const Array *array, int atoms) {
    bool is_matrix = array_info(array->name)->shape == SHAPE_MATRIX;
    int rows = is_matrix ? 3 : array_is_per_atom(array, atoms) ? atoms : 0;
    bool is_scalar = array_is_scalar(array->name);
    put_list(record, rows ? 2 : !is_scalar);
    if (rows)
        put_integer(record, rows);
    if (!is_scalar)
        put_integer(record, array->width / MAX(rows, 1));
}

static void put_array(RecordWriter *record, const Array *array, int atoms) {
    char kind = number_code(array->type)[0], type[16];
    snprintf(type, sizeof type, "%s%zu",
             kind == 'f'   ? "float"
             : kind == 'i' ? "int"
                           : "uint",
             8 * number_size(array->type));
    put_text(record, key_of(array->name));
    put_map(record, 3);
    put_text(record, "type");
    put_text(record, array->type == NUMBER_BOOL ? "bool" : type);
    put_text(record, "shape");
    put_shape(record, array, atoms);
    put_text(record, "data");
    put_bytes(record, array->data, array_row_bytes(array));
}

static bool put_types(LmdbWriter *writer, const Span *frame, Arena *scratch, Error *error) {
    int type_count = frame->type_names ? writer->types->count : frame->type_count;
    int32_t *types = ARENA_ARRAY(scratch, int32_t, frame->atoms, error);
    int32_t *counts = ARENA_ZEROED(scratch, int32_t, type_count, error);
    if (!types || !counts)
        return false;
    for (int atom = 0; atom < frame->atoms; atom++) {
        int type = frame->types[atom];
        types[atom] = frame->type_names ? names_find(writer->types, frame->type_names[type]) : type;
        if (types[atom] < 0)
            return FAIL(error, "%s: the type of atom %d is not listed", writer->name, atom);
        counts[types[atom]]++;
    }
    put_text(&writer->frame, "atom_numbs");
    put_list(&writer->frame, type_count);
    for (int type = 0; type < type_count; type++)
        put_integer(&writer->frame, counts[type]);
    Array array = {.name = "atom_types", .type = NUMBER_I32, .width = frame->atoms, .data = types};
    put_array(&writer->frame, &array, INT32_MAX); // a vector
    return true;
}

bool lmdb_writer_add(LmdbWriter *writer, const Span *frame, Arena *scratch, Error *error) {
    const Array *box = span_array(frame, "box");
    RecordWriter *record = &writer->frame;
    size_t bytes = frame->atoms * sizeof(int32_t);
    for (int i = 0; i < frame->array_count; i++)
        bytes += array_row_bytes(&frame->arrays[i]);
    if (!charge_for(writer, 2 * bytes, error)) // as a record, and in the transaction
        return false;
    put_map(record, frame->array_count + 2 - (box && !frame->periodic));
    if (!put_types(writer, frame, scratch, error))
        return false;
    if (box && frame->periodic) // DeePMD-kit and dpdata take a cell of zeros for a periodic one
        put_array(record, box, frame->atoms);
    for (const Array *array = frame->arrays; array < frame->arrays + frame->array_count; array++)
        if (array != box)
            put_array(record, array, frame->atoms);

    writer->systems += frame->system != writer->last_system;
    writer->last_system = frame->system;
    disk_array_set(
        &writer->listed, writer->frames,
        (int64_t[]){[LISTED_ATOMS] = frame->atoms, [LISTED_SYSTEM] = writer->systems - 1});
    char key[32];
    snprintf(key, sizeof key, "%012" PRId64, writer->frames++);
    char *value = reserve(writer, key, record->buffer.size, error);
    move_record(writer, value, &(size_t){0});
    return value != NULL;
}

// Returns its size. With a NULL `out`, that is all it does.
static size_t encode_metadata(LmdbWriter *writer, char *out) {
    static const char *const KEYS[] = {
        [LISTED_ATOMS] = "frame_nlocs", [LISTED_SYSTEM] = "frame_system_ids"};
    size_t bytes = 0;
    RecordWriter *record = &writer->frame;
    put_map(record, 4 + (writer->types->count > 0));
    put_text(record, "nframes");
    put_integer(record, writer->frames);
    put_text(record, "frame_idx_fmt");
    put_text(record, "012d");
    for (int list = 0; list < LISTED_COUNT; list++) {
        put_text(record, KEYS[list]);
        put_list(record, writer->frames);
        for (int64_t frame = 0, listed[LISTED_COUNT]; frame < writer->frames; frame++) {
            disk_array_get(&writer->listed, frame, listed);
            put_integer(record, listed[list]);
            move_record(writer, out, &bytes);
        }
    }
    if (writer->types->count) {
        put_text(record, "type_map");
        put_list(record, writer->types->count);
    }
    for (int i = 0; i < writer->types->count; i++)
        put_text(record, writer->types->names[i].text);
    move_record(writer, out, &bytes);
    return bytes;
}

// The metadata is one value, which LMDB holds whole.
bool lmdb_writer_finish(LmdbWriter *writer, Error *error) {
    const size_t bytes = encode_metadata(writer, NULL);
    if (!disk_array_check(&writer->listed, error))
        return false;
    if (!charge_for(writer, bytes, error))
        return FAIL_IN(error, "%s: the list of its frames", writer->name);
    char *value = reserve(writer, "__metadata__", bytes, error);
    if (value)
        encode_metadata(writer, value);
    return value && disk_array_check(&writer->listed, error) && commit(writer, error);
}

void lmdb_writer_close(LmdbWriter *writer) {
    if (writer->transaction)
        mdb_txn_abort(writer->transaction);
    if (writer->environment)
        mdb_env_close(writer->environment);
    record_writer_free(&writer->frame);
    disk_array_free(&writer->listed);
    budget_refund(writer->budget, writer->charged);
}
