// Writes frames as the LMDB database that DeePMD-kit and dpdata read.
#pragma once

#include "base/files/disk_array.h"
#include "base/names.h"
#include "base/trees/records.h"

typedef struct {
    const char *folder;
    const char *name; // for messages
    Budget *budget;
    size_t most_bytes, charged;
    const Names *types;
    struct MDB_env *environment;
    struct MDB_txn *transaction;
    size_t uncommitted_bytes;
    int64_t frames, systems, last_system;
    RecordWriter frame;
    DiskArray listed; // what the metadata says of each frame
} LmdbWriter;

// `folder` exists and is empty. `types` names all types, or is empty if they have only numbers.
// The database stays under `most_bytes`. Call lmdb_writer_close also after a failure.
bool lmdb_writer_open(LmdbWriter *writer, const char *folder, const char *name, const Names *types,
                      size_t most_bytes, Budget *budget, Error *error);

// `frame` is a span of one frame without padding. A system's frames must come together.
bool lmdb_writer_add(LmdbWriter *writer, const Span *frame, Arena *scratch, Error *error);

// The caller syncs the folder.
bool lmdb_writer_finish(LmdbWriter *writer, Error *error);
void lmdb_writer_close(LmdbWriter *writer);
