// Writes a pack: sets as they come, and at the end each group's description and the index.
#pragma once

#include "formats/hdf5/h5_file.h"
#include "formats/pack/index.h"

// A set with its arrays encoded, in the order of its group.
typedef struct {
    SetInfo info; // without hashes
    Array *arrays;
    Chunk *chunks;
    int array_count;
} EncodedSet;

typedef struct {
    H5File file;
    Encoder encoder;
    Arena arena, scratch;
    RecordWriter streams[STREAM_COUNT];
    PackSummary summary; // the parts that the writer knows
} PackWriter;

// Writes to `path`; messages call it `name`. Call pack_writer_close also after a failure.
bool pack_writer_open(PackWriter *writer, const char *path, const char *name,
                      Compression compression, Budget *budget, Error *error);

// A group's sets must come in order.
bool pack_writer_add_set(PackWriter *writer, const EncodedSet *set, Error *error);
bool pack_writer_add_system(PackWriter *writer, Blob record, Error *error);

// Takes the inputs, types and groups from `contents`, and closes the file.
bool pack_writer_finish(PackWriter *writer, const PackSummary *contents, Error *error);
void pack_writer_close(PackWriter *writer);
