// An open pack, be it one file or a manifest with its shards: the summaries, the sets in the order
// in which they were written, and the records of the systems.
#pragma once

#include "base/names.h"
#include "base/pipeline.h"
#include "formats/data/common/system.h"
#include "formats/data/pack/index.h"
#include "formats/hdf5/h5_file.h"

enum { MAX_OPEN_SHARDS = 4 };

typedef struct {
    const char *path;
    H5File file; // opened when needed
    PackSummary summary;
    uint64_t hash; // of the summary, and through it of all arrays
    int64_t bytes, first_system;
    const char **type_names; // NULL if the types have only numbers
} Shard;

typedef struct {
    Arena arena;
    Blob block;
    size_t offset;
    int shard, next_block;
} IndexPosition;

typedef struct {
    const char *name;
    Shard head;    // the file that was named
    Shard *shards; // `head` alone, unless that is a manifest
    int shard_count;
    PackSummary summary; // the inputs, types, groups and systems of all shards

    Arena arena;
    GroupTable groups;
    size_t record_bytes; // charged for decoding the records of systems
    IndexPosition places[INDEX_LIST_COUNT];
    Shard *open[MAX_OPEN_SHARDS];
    int next_open;
    const char **folders;  // see pack_file_full_path
    const char **prefixes; // and pack_file_system_name
} PackFile;

// `path` must outlive the pack, which must not move. Call pack_file_close also after a failure.
bool pack_file_open(PackFile *pack, const char *path, Budget *budget, Error *error);

// Reads only `head`, and does not look for the shards.
bool pack_file_open_head(PackFile *pack, const char *path, Budget *budget, Error *error);
void pack_file_close(PackFile *pack);

static inline bool pack_is_manifest(const PackFile *pack) {
    return pack->head.summary.shard_count > 0;
}

// Names types that have only numbers. `given` may be empty, and must outlive the pack.
bool pack_file_name_types(PackFile *pack, const Names *given, Error *error);

// The results belong to the arena.
Next pack_file_next_set(PackFile *pack, Arena *arena, SetInfo *set, Error *error);
Next pack_file_next_system(PackFile *pack, Arena *arena, System *system, Error *error);

// Reads array number `array` of a set, undecoded, into the arena.
bool pack_file_read(PackFile *pack, const SetInfo *set, int array, Arena *arena, Chunk *chunk,
                    Error *error);

// A system's path in one tree of all inputs. Where there are several, each is a folder: its path
// without the parts that all of them start with. NULL on failure; the result may be `path`.
const char *pack_file_full_path(PackFile *pack, int input, const char *path, Arena *arena,
                                Error *error);

// What outputs call a system: its path, after its input's if there are several. NULL on failure;
// the result may be `path`.
const char *pack_file_system_name(PackFile *pack, int input, const char *path, Arena *arena,
                                  Error *error);

// Says that the index contradicts itself, and returns false.
bool pack_file_damaged(const char *path, Error *error);
