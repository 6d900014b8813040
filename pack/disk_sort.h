// Sorts more records than memory holds, and the nameless temporary files that it takes.
#pragma once

#include "base/arena.h"
#include "base/pipeline.h"

#include <stdint.h>
#include <stdio.h>

// A file in $TMPDIR that goes when it is closed. NULL on failure.
FILE *spill_open(Error *error);
bool spill_write(FILE *file, const void *data, size_t bytes, Error *error);
bool spill_read(FILE *file, void *out, size_t bytes, size_t offset, Error *error);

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
