#include "base/heap.h"

static bool has_lesser_key(const void *context, const void *first, const void *second) {
    (void)context;
    const HeapEntry *a = first, *b = second;
    return a->key != b->key ? a->key < b->key : a->item < b->item;
}

void heap_sink(HeapEntry *heap, int count, int at) {
    HeapEntry spare;
    heap_sink_by(heap, count, sizeof *heap, at, &spare, has_lesser_key, NULL);
}
