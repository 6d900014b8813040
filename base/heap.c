#include "base/heap.h"

#include <stdbool.h>

static bool comes_first(HeapEntry a, HeapEntry b) {
    return a.key != b.key ? a.key < b.key : a.item < b.item;
}

void heap_sink(HeapEntry *heap, int count, int at) {
    HeapEntry moved = heap[at];
    for (int child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_first(heap[child + 1], heap[child]);
        if (!comes_first(heap[child], moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}
