// Writes a pack: sets as they come, into shards that each end with their groups' descriptions and
// an index. With more than one shard, the output sets these aside and becomes a manifest.
#pragma once

#include "base/files/output.h"
#include "base/names.h"
#include "formats/data/pack/index.h"
#include "formats/hdf5/h5_file.h"

// A set with its arrays encoded, in the order of its group.
typedef struct {
    SetInfo info; // without hashes; `group` counts across shards, and `number` is not set
    GroupInfo group;
    int oldest_group; // no group before this one has more sets to come
    Array *arrays;
    Chunk *chunks;
    TypeInfo *types; // all so far, counted in this set; the names must outlive the writer
    int type_count;
} EncodedSet;

// The shards of a new pack. Starts as zero; the names belong to `arena`, which the caller frees.
typedef struct {
    Arena arena;
    ShardInfo *shards; // none if the pack is one file
    int count;
    size_t bytes; // of the shards, or of the one file
} ShardList;

typedef struct {
    Output *output;
    size_t shard_bytes, input_bytes;
    ShardList *finished;
    H5File file;
    Encoder encoder;
    Arena arena, scratch; // the first is for what belongs to the current shard
    RecordWriter lists[INDEX_LIST_COUNT];
    PackSummary summary;
    GroupTable groups;
    // The numbers, across shards, of this shard's last groups: those from `oldest_group` on.
    Names open_groups;
    Arena open_arena;
    int oldest_group;
    TypeInfo types[MAX_TYPES];
} PackWriter;

// Takes the compression, layout, part and inputs from `plan`. A shard passes `shard_bytes` only if
// its first set does. The writer must not move. Call pack_writer_close also after a failure.
bool pack_writer_open(PackWriter *writer, Output *output, const PackSummary *plan,
                      size_t shard_bytes, ShardList *finished, Budget *budget, Error *error);

bool pack_writer_add_set(PackWriter *writer, const EncodedSet *set, Error *error);
bool pack_writer_add_system(PackWriter *writer, Blob record, Error *error);

// Leaves the only shard, or the manifest, in the output's temporary file.
bool pack_writer_finish(PackWriter *writer, Error *error);
void pack_writer_close(PackWriter *writer);

// Writes a manifest with the compression, layout, part, inputs and shards of `plan`.
bool pack_write_manifest(Output *output, const PackSummary *plan, Error *error);
