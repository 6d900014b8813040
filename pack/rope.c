#include "pack/rope.h"

#include "base/util.h"

#include <string.h>

#define PAYLOAD_BYTES (ROPE_PAGE_BYTES - sizeof(void *))

struct RopePage {
    RopePage *next;
    char data[PAYLOAD_BYTES];
};

static bool add_page(Rope *rope, RopePool *pool, Error *error) {
    RopePage *page = pool->spare;
    if (page)
        pool->spare = page->next;
    else
        page = ARENA_ARRAY(&pool->arena, RopePage, 1, error);
    if (!page)
        return false;
    page->next = NULL;
    *(rope->last ? &rope->last->next : &rope->first) = page;
    rope->last = page;
    pool->used_bytes += ROPE_PAGE_BYTES;
    return true;
}

bool rope_append(Rope *rope, RopePool *pool, const void *data, size_t bytes, Error *error) {
    for (size_t done = 0; done < bytes;) {
        size_t at = rope->bytes % PAYLOAD_BYTES;
        if (at == 0 && !add_page(rope, pool, error))
            return false;
        size_t step = MIN(bytes - done, PAYLOAD_BYTES - at);
        memcpy(rope->last->data + at, (const char *)data + done, step);
        rope->bytes += step;
        done += step;
    }
    return true;
}

void rope_drain(Rope *rope, RopePool *pool, void *out) {
    for (size_t done = 0; rope->first; done += PAYLOAD_BYTES) {
        RopePage *page = rope->first;
        memcpy((char *)out + done, page->data, MIN(rope->bytes - done, PAYLOAD_BYTES));
        rope->first = page->next;
        page->next = pool->spare;
        pool->spare = page;
        pool->used_bytes -= ROPE_PAGE_BYTES;
    }
    *rope = (Rope){0};
}
