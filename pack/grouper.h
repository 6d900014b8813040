// Sorts frames into groups, and closes each group's open set when it is full or memory is short.
// The sets depend only on the order of the frames, never on how they were cut into batches.
#pragma once

#include "formats/pack/pack_writer.h"
#include "pack/rope.h"
#include "pack/type_catalog.h"

// Closed sets, with their arrays' data and room for the chunks. All of it is in `arena`.
typedef struct {
    Arena *arena;
    EncodedSet *sets;
    int count;
} SetList;

typedef struct OpenSet OpenSet;

typedef struct {
    Arena arena;
    RopePool pool;
    size_t open_limit;
    TypeCatalog catalog;
    Names keys;        // of the groups, in their order
    GroupInfo *groups; // goes with `keys`, as does `open`
    OpenSet *open;
    int input, first_group; // the current input and its first group
} Grouper;

// Open sets hold at most about `open_limit` bytes. The grouper must not move afterwards.
void grouper_init(Grouper *grouper, size_t open_limit, Budget *budget);
void grouper_free(Grouper *grouper);

bool grouper_add(Grouper *grouper, const Span *span, SetList *closed, Error *error);

// Closes open sets, largest first, until they hold at most `limit` bytes.
bool grouper_shrink(Grouper *grouper, size_t limit, SetList *closed, Error *error);
