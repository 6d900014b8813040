// A binary heap with the least key first, and of equal keys the least item.
#pragma once

#include <stdint.h>

typedef struct {
    int64_t key;
    int item;
} HeapEntry;

// Moves entry `at` down to its place. Doing so for all, from the last to the first, makes a heap.
void heap_sink(HeapEntry *heap, int count, int at);
