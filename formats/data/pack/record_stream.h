// Reads a dataset that holds one record, of any length, an item at a time.
#pragma once

#include "base/trees/records.h"
#include "formats/hdf5/h5_file.h"

// Errors stick, as a Cursor's do.
typedef struct {
    H5File *file;
    const char *path;
    size_t size;
    Arena arena;
    Blob window;
    size_t start, offset; // of the window in the dataset, and of the next item in the window
    struct XXH3_state_s *hash;
    msgpack_unpacked unpacked;
    bool failed, unreadable;
    Error error; // if it is unreadable
} RecordStream;

// Call record_stream_close also after a failure.
bool record_stream_open(RecordStream *stream, H5File *file, const char *path, Budget *budget,
                        Error *error);
void record_stream_close(RecordStream *stream);

// Enters a list, and returns its length.
int record_stream_list(RecordStream *stream);

// A cursor over the next item alone, valid until the next call. Texts are copied to the arena.
Cursor record_stream_item(RecordStream *stream, Arena *arena);

// Reads what is left. Fails if any of the dataset could not be read, or if it has another hash.
bool record_stream_finish(RecordStream *stream, uint64_t hash, Error *error);
