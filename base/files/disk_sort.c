#include "base/files/disk_sort.h"

#include "base/files/temporary_file.h"
#include "base/heap.h"
#include "base/util.h"

#include <stdlib.h>
#include <string.h>

enum { BUFFER_BYTES = 1 << 20, MERGED_RUNS = 128 };

// While runs are merged, each has an equal part of the buffer.
struct SortedRun {
    char *buffer;
    const char *head, *filled;
    size_t next, end; // the numbers of the records in the file that are still to be read
};

static bool write_run(DiskSort *sort, Error *error) {
    size_t records = sort->buffered;
    sort->buffered = 0;
    qsort(sort->buffer, records, sort->size, sort->compare);
    return (sort->file || (sort->file = temporary_file_open(error))) &&
           temporary_file_write(sort->file, sort->buffer, records * sort->size, error);
}

bool disk_sort_add(DiskSort *sort, const void *record, Error *error) {
    if (!sort->buffer) {
        sort->room = MAX(BUFFER_BYTES / sort->size, MERGED_RUNS);
        sort->heap = ARENA_ARRAY(sort->arena, SortedRun, MERGED_RUNS, error);
        sort->buffer = sort->heap ? arena_alloc(sort->arena, sort->room, sort->size, error) : NULL;
    }
    if (!sort->buffer || (sort->buffered == sort->room && !write_run(sort, error)))
        return false;
    memcpy(sort->buffer + sort->buffered++ * sort->size, record, sort->size);
    sort->count++;
    return true;
}

static bool fill(DiskSort *sort, SortedRun *run, Error *error) {
    size_t first = run->next, records = MIN(run->end - first, sort->room / MERGED_RUNS);
    run->head = run->buffer;
    run->filled = run->buffer + records * sort->size;
    run->next += records;
    return temporary_file_read(sort->file, run->buffer, records * sort->size, first * sort->size,
                               error);
}

static bool has_lesser_head(const void *context, const void *a, const void *b) {
    const DiskSort *sort = context;
    return sort->compare(((const SortedRun *)a)->head, ((const SortedRun *)b)->head) < 0;
}

static void sink(DiskSort *sort, size_t at) {
    SortedRun spare;
    heap_sink_by(sort->heap, sort->run_count, sizeof spare, at, &spare, has_lesser_head, sort);
}

// Of up to MERGED_RUNS runs of `length` records, from record number `first` on.
static bool start_merge(DiskSort *sort, size_t first, size_t length, Error *error) {
    sort->run_count = MIN(DIVIDE_UP(sort->count - first, length), MERGED_RUNS);
    for (size_t i = sort->run_count; i-- > 0;) {
        sort->heap[i] =
            (SortedRun){.buffer = sort->buffer + i * (sort->room / MERGED_RUNS) * sort->size,
                        .next = first + i * length,
                        .end = MIN(first + (i + 1) * length, sort->count)};
        if (!fill(sort, &sort->heap[i], error))
            return false;
        sink(sort, i);
    }
    return true;
}

static bool drop_least(DiskSort *sort, Error *error) {
    SortedRun *top = sort->heap;
    top->head += sort->size;
    if (top->head == top->filled && top->next == top->end)
        *top = sort->heap[--sort->run_count];
    else if (top->head == top->filled && !fill(sort, top, error))
        return false;
    sink(sort, 0);
    return true;
}

// Replaces the file by one whose runs are MERGED_RUNS times as long.
static bool lengthen_runs(DiskSort *sort, size_t length, Error *error) {
    FILE *merged = temporary_file_open(error);
    if (!merged)
        return false;
    bool ok = true;
    for (size_t first = 0; ok && first < sort->count; first += length * MERGED_RUNS)
        for (ok = start_merge(sort, first, length, error); ok && sort->run_count;)
            ok = temporary_file_write(merged, sort->heap->head, sort->size, error) &&
                 drop_least(sort, error);
    fclose(sort->file);
    sort->file = merged;
    return ok;
}

static bool finish_adding(DiskSort *sort, Error *error) {
    sort->is_sorted = true;
    if (!sort->file) {
        if (sort->buffered)
            qsort(sort->buffer, sort->buffered, sort->size, sort->compare);
        return true;
    }
    size_t length = sort->room;
    bool ok = write_run(sort, error);
    for (; ok && DIVIDE_UP(sort->count, length) > MERGED_RUNS; length *= MERGED_RUNS)
        ok = lengthen_runs(sort, length, error);
    return ok && start_merge(sort, 0, length, error);
}

Next disk_sort_next(DiskSort *sort, void *record, Error *error) {
    if (!sort->is_sorted && !finish_adding(sort, error))
        return NEXT_FAILED;
    if (sort->taken < sort->buffered) {
        memcpy(record, sort->buffer + sort->taken++ * sort->size, sort->size);
        return NEXT_READY;
    }
    if (!sort->run_count)
        return NEXT_END;
    memcpy(record, sort->heap->head, sort->size);
    return drop_least(sort, error) ? NEXT_READY : NEXT_FAILED;
}

void disk_sort_close(DiskSort *sort) {
    if (sort->file)
        fclose(sort->file);
    sort->file = NULL;
}
