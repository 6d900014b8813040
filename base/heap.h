// Binary heaps, in arrays that the caller owns. The first entry is the one that comes first.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef bool ComesFirst(const void *context, const void *a, const void *b);

// Moves entry `at` down to its place. Doing so for all, from the last to the first, makes a heap.
// `spare` is room for one entry. It is inline so that each caller's comparison is too.
static inline void heap_sink_by(void *heap, size_t count, size_t size, size_t at, void *spare,
                                ComesFirst *comes_first, const void *context) {
    char *entries = heap;
    memcpy(spare, entries + at * size, size);
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count &&
                 comes_first(context, entries + (child + 1) * size, entries + child * size);
        if (!comes_first(context, entries + child * size, spare))
            break;
        memcpy(entries + at * size, entries + child * size, size);
    }
    memcpy(entries + at * size, spare, size);
}

typedef struct {
    int64_t key;
    int item;
} HeapEntry;

// The same with the least key first, and of equal keys the least item.
void heap_sink(HeapEntry *heap, int count, int at);
