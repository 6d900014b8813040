// Growing byte strings made of equal pages from one pool. Unlike buffers that are reallocated,
// hundreds of them grow and empty in turn without fragmenting memory.
#pragma once

#include "base/arena.h"

enum { ROPE_PAGE_BYTES = 4096 };

typedef struct RopePage RopePage;

// Starts as {.arena = ...}; freeing the arena frees all its ropes.
typedef struct {
    Arena arena;
    RopePage *spare;
    size_t used_bytes; // in the pages that ropes hold
} RopePool;

// Zero is empty.
typedef struct {
    RopePage *first, *last;
    size_t bytes;
} Rope;

bool rope_append(Rope *rope, RopePool *pool, const void *data, size_t bytes, Error *error);

// Copies the rope to `out` and empties it.
void rope_drain(Rope *rope, RopePool *pool, void *out);
