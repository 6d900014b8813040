// Growing byte strings made of equal pages from one pool. Unlike buffers that are reallocated,
// hundreds of them grow and empty in turn without fragmenting memory.
#pragma once

#include "base/arena.h"

enum { BUFFER_PAGE_BYTES = 4096 };

typedef struct BufferPage BufferPage;

// Starts as {.arena = ...}; freeing the arena frees all its buffers.
typedef struct {
    Arena arena;
    BufferPage *spare;
    size_t used_bytes; // in the pages that buffers hold
} PagePool;

// Zero is empty.
typedef struct {
    BufferPage *first, *last;
    size_t bytes;
} PagedBuffer;

bool paged_buffer_append(PagedBuffer *buffer, PagePool *pool, const void *data, size_t bytes,
                         Error *error);

// Copies the buffer to `out` and empties it.
void paged_buffer_drain(PagedBuffer *buffer, PagePool *pool, void *out);
