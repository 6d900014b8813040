#include "pack/paged_buffer.h"

#include "base/util.h"

#include <string.h>

#define PAYLOAD_BYTES (BUFFER_PAGE_BYTES - sizeof(void *))

struct BufferPage {
    BufferPage *next;
    char data[PAYLOAD_BYTES];
};

static bool add_page(PagedBuffer *buffer, PagePool *pool, Error *error) {
    BufferPage *page = pool->spare;
    if (page)
        pool->spare = page->next;
    else
        page = ARENA_ARRAY(&pool->arena, BufferPage, 1, error);
    if (!page)
        return false;
    page->next = NULL;
    *(buffer->last ? &buffer->last->next : &buffer->first) = page;
    buffer->last = page;
    pool->used_bytes += BUFFER_PAGE_BYTES;
    return true;
}

bool paged_buffer_append(PagedBuffer *buffer, PagePool *pool, const void *data, size_t bytes,
                         Error *error) {
    for (size_t done = 0; done < bytes;) {
        size_t at = buffer->bytes % PAYLOAD_BYTES;
        if (at == 0 && !add_page(buffer, pool, error))
            return false;
        size_t step = MIN(bytes - done, PAYLOAD_BYTES - at);
        memcpy(buffer->last->data + at, (const char *)data + done, step);
        buffer->bytes += step;
        done += step;
    }
    return true;
}

void paged_buffer_drain(PagedBuffer *buffer, PagePool *pool, void *out) {
    for (size_t done = 0; buffer->first; done += PAYLOAD_BYTES) {
        BufferPage *page = buffer->first;
        memcpy((char *)out + done, page->data, MIN(buffer->bytes - done, PAYLOAD_BYTES));
        buffer->first = page->next;
        page->next = pool->spare;
        pool->spare = page;
        pool->used_bytes -= BUFFER_PAGE_BYTES;
    }
    *buffer = (PagedBuffer){0};
}
