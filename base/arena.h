// Stack-like allocation, charged to a budget. An arena keeps its blocks when it is rewound, so a
// loop that rewinds once per batch soon stops allocating. One thread uses an arena at a time.
#pragma once

#include "base/budget.h"

typedef struct ArenaBlock ArenaBlock;

typedef struct {
    ArenaBlock *block;
    size_t used;  // of the block
    size_t total; // allocated, in all blocks
} ArenaMark;

// Lets its owner hold up the thread that is about to add a block to an arena.
typedef struct ArenaGate {
    void (*pass)(struct ArenaGate *gate, size_t bytes);
} ArenaGate;

// Zero is a valid, empty arena of host memory without a cap.
typedef struct {
    Budget *budget;
    size_t block_bytes; // the least size of a block; 0 for a small default
    ArenaBlock *first;
    ArenaMark top;
    size_t peak;        // of top.total, since the last reset
    size_t first_bytes; // the least size of the first block
    bool is_optional;   // see budget.h
    ArenaGate *gate;    // may be NULL
} Arena;

// Room for `count` items, uninitialised; aligned to 64 bytes from 256 bytes up, else to 16.
// NULL on failure. All results live until the arena is rewound past them.
void *arena_alloc(Arena *arena, size_t count, size_t size, Error *error);
void *arena_zeroed(Arena *arena, size_t count, size_t size, Error *error);
void *arena_copy(Arena *arena, const void *data, size_t bytes, Error *error);
char *arena_printf(Arena *arena, Error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define ARENA_ARRAY(arena, Type, count, error)                                                     \
    ((Type *)arena_alloc(arena, count, sizeof(Type), error))
#define ARENA_ZEROED(arena, Type, count, error)                                                    \
    ((Type *)arena_zeroed(arena, count, sizeof(Type), error))

// Returns `items`, or a larger copy of it, with room for item number `count`. The array must have
// been grown from NULL by this function, one item at a time.
void *arena_grow(Arena *arena, void *items, size_t count, size_t size, Error *error);

// Appends `value` to the array `items` of `count` items. False on failure, which loses the array.
#define ARENA_PUSH(arena, items, count, value, error)                                              \
    (((items) = arena_grow(arena, items, count, sizeof(__typeof__(*(items))), error)) != NULL &&   \
     ((items)[count] = (value), (count) += 1, true))

// The size of its blocks.
size_t arena_held(const Arena *arena);

void arena_rewind(Arena *arena, ArenaMark mark);

// Rewinds to the start and gives back the blocks beyond the first `keep_bytes`.
void arena_reset(Arena *arena, size_t keep_bytes);
// The same for an arena whose uses vary. Several blocks are replaced by one that holds them all, if
// that is at most `keep_bytes`, so it soon stops allocating and touches no more than it needs.
void arena_recycle(Arena *arena, size_t keep_bytes);
void arena_free(Arena *arena);
