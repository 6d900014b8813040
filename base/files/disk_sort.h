// Sorts any number of records in about 1 MiB of memory. Those that fit there need no file.
#pragma once

#include "base/arena.h"
#include "base/pipeline.h"

#include <stdint.h>
#include <stdio.h>

typedef struct SortedRun SortedRun;

// Starts as {.arena = ..., .size = ..., .compare = ...}. Records that tie come in any order. The
// first record takes all the memory that the sort needs from the arena.
typedef struct {
    Arena *arena;
    size_t size; // of a record
    int (*compare)(const void *a, const void *b);

    size_t count; // of the records that were added
    FILE *file;
    char *buffer;
    size_t room, buffered, taken; // records of the buffer
    SortedRun *heap;
    size_t run_count;
    bool is_sorted;
} DiskSort;

bool disk_sort_add(DiskSort *sort, const void *record, Error *error);

// After the last record was added, gives them back in order.
Next disk_sort_next(DiskSort *sort, void *record, Error *error);
void disk_sort_close(DiskSort *sort);
