// Sorts frames into groups, and closes each group's open set when it is full or memory is short.
// The sets depend only on the order of the frames, never on how they were cut into batches.
#pragma once

#include "formats/data/pack/pack_writer.h"
#include "pack/paged_buffer.h"
#include "pack/type_catalog.h"

// Closed sets, with their arrays' data and room for the chunks and the counts of types.
// All of it is in `arena`.
typedef struct {
    Arena *arena;
    EncodedSet *sets;
    int count;
} SetList;

typedef struct OpenSet OpenSet;

typedef struct {
    Arena arena;
    PagePool pool;
    PackLayout layout;
    size_t open_limit, set_bytes;
    TypeCatalog catalog;
    Names array_names;
    int64_t scope;      // of groups: the input, or in the standard layout the current system
    int earlier_groups; // of the scopes before it

    // The scope's groups.
    Arena scope_arena;
    Names keys;        // in their order
    GroupInfo *groups; // goes with `keys`, as does `open`
    OpenSet *open;
    int *filling; // the groups whose open sets hold frames
    int filling_count;
} Grouper;

// Open sets hold at most about `open_limit` bytes, and each is small beside a shard. The grouper
// must not move afterwards.
void grouper_init(Grouper *grouper, PackLayout layout, size_t open_limit, size_t shard_bytes,
                  Budget *budget);
void grouper_free(Grouper *grouper);

static inline int grouper_group_count(const Grouper *grouper) {
    return grouper->earlier_groups + grouper->keys.count;
}

bool grouper_add(Grouper *grouper, const Span *span, SetList *closed, Error *error);

// Closes open sets, largest first, until they hold at most `limit` bytes.
bool grouper_shrink(Grouper *grouper, size_t limit, SetList *closed, Error *error);
