// Puts a new pack's shards in place and removes those of the pack that it replaces, so that a kill
// at any moment leaves one of the two whole:
//
//     shard_swap_begin(...); output_commit(...); shard_swap_end(...);
//
// A journal beside the pack lists the files that may be left over, for the next run to remove. A
// name alone does not prove that: a manifest that the user renamed still needs its shards.
#pragma once

#include "base/arena.h"
#include "base/files/output.h"
#include "formats/data/pack/index.h"

// "STEM.NUMBER-HASH.h5", in the arena. NULL on failure.
const char *shard_name(const Output *output, int number, uint64_t hash, Arena *arena, Error *error);

// Zero has not begun.
typedef struct {
    const Output *output;
    const ShardInfo *shards;
    int count;
    FILE *journal; // locked; NULL if no shards are involved
} ShardSwap;

// `shards` are all that the new pack needs; the first of them name the files that the output set
// aside.
bool shard_swap_begin(ShardSwap *swap, const Output *output, const ShardInfo *shards, int count,
                      Error *error);

// Always call it. If the output was committed, it removes the shards that are no longer needed.
void shard_swap_end(ShardSwap *swap);
