// The blocks of a descriptor in a training input: each has a cutoff and a `sel`, and most have
// statistics of their own. models/descriptors/registry.h says which blocks a descriptor has.
#pragma once

#include "base/trees/tree.h"
#include "models/layers/descriptor_block.h"
#include "stats/neighbors/neighbor_stat.h"

typedef struct {
    BlockRole role;
    bool needs_sums; // DeePMD-kit will ask for them
    Node *section;
    const char *slots_key;
    Cutoff within;
    double ratio; // of "auto"; 0 where the slots are given
    bool by_type, radial;
    int *slots; // one for each type, or however many were given; set for "auto" by the caller
    int slot_count;
} InputBlock;

// Reads the model's blocks into `blocks`, which has room for MAX_CUTOFFS. Their arrays are in the
// arena.
bool input_blocks_read(const Node *model, int types, Arena *arena, InputBlock *blocks, int *count,
                       Error *error);

// Refuses cutoffs and slots that do not go together. It passes over slots that are not yet known.
bool input_blocks_check(const InputBlock *blocks, int count, Error *error);

// Whether two blocks have different statistics, which DeePMD-kit files under the same name.
bool input_blocks_collide(const InputBlock *blocks, int count, int types);

// Writes the block's slots to its section.
bool input_block_store(const InputBlock *block, Arena *arena, Error *error);

// The name that DeePMD-kit files its statistics under: the SHA-1 of its settings as Python's json
// spells them. If `whole`, rcut_smth is spelt as an integer, as DPA-3 does if the input did.
bool input_block_name(const InputBlock *block, int types, bool whole, char name[41], Error *error);
