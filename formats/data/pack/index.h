// A pack's index, as docs/pack-format.md specifies it: the summary and the records of the sets.
#pragma once

#include "formats/data/arrays/array_table.h"
#include "formats/data/pack/group_table.h"
#include "formats/data/pack/record_stream.h"
#include "formats/data/selection/inputs.h"
#include "formats/hdf5/codec.h"

enum {
    PACK_FORMAT_VERSION = 1,
    MAX_GROUPS = 1000000,
    MAX_SETS = 1000000,
    MAX_PARTS = 100000,
    PACK_PATH_SIZE = 320
};

#define SUMMARY_PATH INDEX_GROUP "/summary"

typedef struct {
    const char *name; // "" if the pack's types have only numbers
    int64_t atoms, frames;
} TypeInfo;

typedef enum { LAYOUT_MIXED, LAYOUT_STANDARD } PackLayout;

const char *layout_name(PackLayout layout);
bool layout_from_name(const char *name, PackLayout *layout);

typedef enum { INDEX_SETS, INDEX_SYSTEMS, INDEX_LIST_COUNT } IndexList;

// A stretch of a list that holds whole records.
typedef struct {
    size_t bytes;
    uint64_t hash;
} BlockInfo;

// What a manifest says of a shard.
typedef struct {
    const char *name;     // of a file in the manifest's folder
    uint64_t hash;        // of its summary
    int64_t first_system; // is added to the numbers of its systems
} ShardInfo;

// All zero unless the pack is one part of some sources.
typedef struct {
    int number, count; // from 1
    uint64_t plan;     // a hash of the list of all parts' systems
    int first_input;   // is added to the numbers of inputs as they are decoded
} PartInfo;

// Of one file.
typedef struct {
    Compression compression;
    PackLayout layout;
    PartInfo part;
    bool is_shard;     // one of several, so that it holds only a part of some systems
    ShardInfo *shards; // only in a manifest
    int shard_count;
    int64_t systems;
    const char **inputs;
    int input_count;
    TypeInfo *types;
    int type_count;
    GroupTable *groups; // not owned; the shards of a pack share one
    int first_group, group_count;
    int64_t frames; // of the groups; not stored
    BlockInfo *blocks[INDEX_LIST_COUNT];
    int block_count[INDEX_LIST_COUNT];
} PackSummary;

// Consecutive rows of a set that are consecutive frames of a source system.
typedef struct {
    int64_t system;
    const char *path;
    int64_t first_frame;
    int frames;
} Run;

typedef struct {
    int shard;            // not stored
    int group, number;    // in the shard
    GroupInfo group_info; // not stored
    int frames;
    uint64_t *hashes; // of each of the group's arrays
    Run *runs;
    int run_count;
} SetInfo;

static inline bool summary_has_names(const PackSummary *summary) {
    return summary->type_count > 0 && summary->types[0].name[0];
}

// See group_table_get.
static inline GroupInfo summary_group(const PackSummary *summary, int group) {
    return group_table_get(summary->groups, summary->first_group + group);
}

// A summary is encoded in slices, from 0, of a few thousand groups.
int summary_slice_count(const PackSummary *summary);
void summary_encode(const PackSummary *summary, int slice, RecordWriter *writer);
void set_info_encode(const SetInfo *set, int array_count, RecordWriter *writer);

// These check every value against its limits. The results belong to the arena or the cursor's, but
// for the groups, which are added to the table. Only that can make the first return false.
bool summary_decode(RecordStream *stream, GroupTable *groups, Arena *arena, PackSummary *summary,
                    Error *error);
void set_info_decode(Cursor record, const PackSummary *summary, SetInfo *set);

// These write a path inside the file and return `path`.
const char *group_path(char path[PACK_PATH_SIZE], int group, const char *member);
const char *set_path(char path[PACK_PATH_SIZE], const SetInfo *set, const char *array);
const char *block_path(char path[PACK_PATH_SIZE], IndexList list, int block);
