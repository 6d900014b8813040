// An array of any length, all zero at first, of which only a bounded part is in memory. The rest
// goes to a temporary file, which a small array never needs. One thread uses it at a time.
#pragma once

#include "base/arena.h"

#include <stdint.h>
#include <stdio.h>

typedef struct DiskPage DiskPage;

typedef struct {
    Arena arena;
    size_t item_size, page_bytes;
    int page_shift; // a page holds 2^page_shift items
    DiskPage *pages;
    size_t page_count;
    FILE *file;
    int64_t file_pages;
    bool failed;
    Error error;
} DiskArray;

// It holds up to `memory` bytes, charged to the budget as they are first used.
DiskArray disk_array_new(size_t item_size, size_t memory, Budget *budget);

// The `memory` for one of a job's few arrays: a small share of the budget, which may be NULL.
size_t disk_array_share(const Budget *budget);

// Copy one item. After a failure, which sticks, items read as zero.
void disk_array_get(DiskArray *array, int64_t index, void *item);
void disk_array_set(DiskArray *array, int64_t index, const void *item);

// Reports the first failure, if there was one. Call this before trusting what was read.
bool disk_array_check(const DiskArray *array, Error *error);

// Accepts an array that is all zero.
void disk_array_free(DiskArray *array);
