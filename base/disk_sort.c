#include "base/disk_sort.h"

#include "base/temporary_file.h"
#include "base/util.h"

#include <stdlib.h>
#include <string.h>

enum { RUN_RECORDS = 1 << 16, READ_RECORDS = 256 };

struct SortedRun {
    char *buffer;
    size_t next, end; // numbers of records in the file
};

static bool write_run(DiskSort *sort, Error *error) {
    size_t records = sort->buffered;
    sort->buffered = 0;
    qsort(sort->buffer, records, sort->size, sort->compare);
    return temporary_file_write(sort->file, sort->buffer, records * sort->size, error);
}

bool disk_sort_add(DiskSort *sort, const void *record, Error *error) {
    if (!sort->file) {
        sort->buffer = arena_alloc(sort->arena, RUN_RECORDS, sort->size, error);
        sort->file = sort->buffer ? temporary_file_open(error) : NULL;
        if (!sort->file)
            return false;
    }
    memcpy(sort->buffer + sort->buffered++ * sort->size, record, sort->size);
    sort->count++;
    return sort->buffered < RUN_RECORDS || write_run(sort, error);
}

static const void *head_of(const DiskSort *sort, size_t run) {
    return sort->heap[run].buffer + sort->heap[run].next % READ_RECORDS * sort->size;
}

static bool fill(DiskSort *sort, SortedRun *run, Error *error) {
    return run->next % READ_RECORDS != 0 ||
           temporary_file_read(sort->file, run->buffer,
                               MIN(run->end - run->next, READ_RECORDS) * sort->size,
                               run->next * sort->size, error);
}

static void sink(DiskSort *sort, size_t at) {
    for (size_t child = 0; (child = 2 * at + 1) < sort->run_count; at = child) {
        child += child + 1 < sort->run_count &&
                 sort->compare(head_of(sort, child + 1), head_of(sort, child)) < 0;
        if (sort->compare(head_of(sort, at), head_of(sort, child)) < 0)
            return;
        SortedRun parent = sort->heap[at];
        sort->heap[at] = sort->heap[child];
        sort->heap[child] = parent;
    }
}

static bool start_merging(DiskSort *sort, Error *error) {
    sort->run_count = DIVIDE_UP(sort->count, RUN_RECORDS);
    sort->heap = ARENA_ARRAY(sort->arena, SortedRun, sort->run_count, error);
    if (!sort->heap || !write_run(sort, error))
        return false;
    for (size_t i = sort->run_count; i-- > 0;) {
        sort->heap[i] = (SortedRun){arena_alloc(sort->arena, READ_RECORDS, sort->size, error),
                                    i * RUN_RECORDS, MIN((i + 1) * RUN_RECORDS, sort->count)};
        if (!sort->heap[i].buffer || !fill(sort, &sort->heap[i], error))
            return false;
        sink(sort, i);
    }
    return true;
}

Next disk_sort_next(DiskSort *sort, void *record, Error *error) {
    if (sort->count && !sort->heap && !start_merging(sort, error))
        return NEXT_FAILED;
    if (!sort->run_count)
        return NEXT_END;
    memcpy(record, head_of(sort, 0), sort->size);
    SortedRun *top = sort->heap;
    if (++top->next == top->end)
        *top = sort->heap[--sort->run_count];
    else if (!fill(sort, top, error))
        return NEXT_FAILED;
    sink(sort, 0);
    return NEXT_READY;
}

void disk_sort_close(DiskSort *sort) {
    if (sort->file)
        fclose(sort->file);
}
