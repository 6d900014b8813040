#include "formats/lmdb_writer.h"

#include "base/util.h"
#include "formats/pack/array_kinds.h"

#include <inttypes.h>
#include <lmdb.h>
#include <stdio.h>
#include <string.h>

#define TRANSACTION_BYTES (8 * MIB)

static bool check(const LmdbWriter *writer, int status, Error *error) {
    return status == MDB_SUCCESS ||
           FAIL(error, "cannot write %s: %s", writer->name, mdb_strerror(status));
}

bool lmdb_writer_open(LmdbWriter *writer, const char *folder, const char *name, const Names *types,
                      size_t most_bytes, Error *error) {
    *writer = (LmdbWriter){.name = name, .types = types, .last_system = -1};
    return check(writer, mdb_env_create(&writer->environment), error) &&
           check(writer, mdb_env_set_mapsize(writer->environment, ROUND_UP(most_bytes, MIB)),
                 error) &&
           check(writer, mdb_env_open(writer->environment, folder, MDB_NOSYNC | MDB_NOLOCK, 0666),
                 error);
}

static bool commit(LmdbWriter *writer, Error *error) {
    MDB_txn *transaction = writer->transaction;
    writer->transaction = NULL;
    writer->uncommitted_bytes = 0;
    return !transaction || check(writer, mdb_txn_commit(transaction), error);
}

// Stores what `writer->frame` holds. Keys must ascend.
static bool put(LmdbWriter *writer, const char *key_text, Error *error) {
    RecordWriter *record = &writer->frame;
    MDB_val key = {strlen(key_text), (void *)key_text};
    MDB_val value = {record->buffer.size, record->buffer.data};
    MDB_dbi table = 0;
    if (record->failed)
        return FAIL(error, "out of host memory");
    record->buffer.size = 0;
    writer->uncommitted_bytes += value.mv_size;
    return (writer->transaction ||
            check(writer, mdb_txn_begin(writer->environment, NULL, 0, &writer->transaction),
                  error)) &&
           check(writer, mdb_dbi_open(writer->transaction, NULL, 0, &table), error) &&
           check(writer, mdb_put(writer->transaction, table, &key, &value, MDB_APPEND), error) &&
           (writer->uncommitted_bytes < TRANSACTION_BYTES || commit(writer, error));
}

static const char *key_of(const char *array) {
    static const char *const KEYS[][2] = {{"coord", "coords"},
                                          {"box", "cells"},
                                          {"energy", "energies"},
                                          {"force", "forces"},
                                          {"virial", "virials"}};
    for (int i = 0; i < COUNT_OF(KEYS); i++)
        if (strcmp(array, KEYS[i][0]) == 0)
            return KEYS[i][1];
    return array;
}

static void put_shape(RecordWriter *record, const Array *array, int atoms) {
    bool is_matrix = strcmp(array->name, "box") == 0 || strcmp(array->name, "virial") == 0;
    int rows = is_matrix ? 3 : array_is_per_atom(array, atoms) ? atoms : 0;
    bool is_scalar = strcmp(array->name, "energy") == 0;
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
    Array array = {"atom_types", NUMBER_I32, frame->atoms, types};
    put_array(&writer->frame, &array, INT32_MAX); // a vector
    return true;
}

bool lmdb_writer_add(LmdbWriter *writer, const Span *frame, Arena *scratch, Error *error) {
    const Array *box = span_array(frame, "box");
    RecordWriter *record = &writer->frame;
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
    put_integer(&writer->atom_counts, frame->atoms);
    put_integer(&writer->system_numbers, writer->systems - 1);
    char key[32];
    snprintf(key, sizeof key, "%012" PRId64, writer->frames++);
    return put(writer, key, error);
}

static void put_frame_list(LmdbWriter *writer, const char *key, const RecordWriter *items) {
    put_text(&writer->frame, key);
    put_list(&writer->frame, writer->frames);
    put_encoded(&writer->frame, (Blob){items->buffer.data, items->buffer.size});
    writer->frame.failed |= items->failed;
}

bool lmdb_writer_finish(LmdbWriter *writer, Error *error) {
    RecordWriter *record = &writer->frame;
    put_map(record, 4 + (writer->types->count > 0));
    put_text(record, "nframes");
    put_integer(record, writer->frames);
    put_text(record, "frame_idx_fmt");
    put_text(record, "012d");
    put_frame_list(writer, "frame_nlocs", &writer->atom_counts);
    put_frame_list(writer, "frame_system_ids", &writer->system_numbers);
    if (writer->types->count) {
        put_text(record, "type_map");
        put_list(record, writer->types->count);
    }
    for (int i = 0; i < writer->types->count; i++)
        put_text(record, writer->types->names[i].text);
    return put(writer, "__metadata__", error) && commit(writer, error);
}

void lmdb_writer_close(LmdbWriter *writer) {
    if (writer->transaction)
        mdb_txn_abort(writer->transaction);
    if (writer->environment)
        mdb_env_close(writer->environment);
    record_writer_free(&writer->frame);
    record_writer_free(&writer->atom_counts);
    record_writer_free(&writer->system_numbers);
}
