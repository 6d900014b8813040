// Sorts more records than memory holds.
#pragma once

#include "base/arena.h"
#include "base/pipeline.h"

#include <stdint.h>
#include <stdio.h>

typedef struct SortedRun SortedRun;

// Starts as {.arena = ..., .size = ..., .compare = ...}. `compare` must never tie.
typedef struct {
    Arena *arena;
    size_t size; // of a record
    int (*compare)(const void *a, const void *b);

    FILE *file;
    char *buffer;
    size_t buffered, count;
    SortedRun *heap;
    size_t run_count;
} DiskSort;

bool disk_sort_add(DiskSort *sort, const void *record, Error *error);

// After the last record was added, gives them back in order.
Next disk_sort_next(DiskSort *sort, void *record, Error *error);
void disk_sort_close(DiskSort *sort);
