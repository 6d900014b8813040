#include "base/files/disk_array.h"

#include "base/files/temporary_file.h"
#include "base/util.h"

#include <string.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096 };
#define MOST_MEMORY (256 * MIB)

// Page number n can only be in place n % page_count, so finding it takes no search.
struct DiskPage {
    char *data; // NULL until the place is first used
    int64_t number;
    bool changed;
};

DiskArray disk_array_new(size_t item_size, size_t memory, Budget *budget) {
    DiskArray array = {.arena = {.budget = budget, .block_bytes = 64 * KIB, .is_optional = true},
                       .item_size = item_size,
                       .page_bytes = item_size};
    for (; 2 * array.page_bytes <= PAGE_BYTES; array.page_bytes *= 2)
        array.page_shift++;
    array.page_count = MAX(memory / (array.page_bytes + sizeof(DiskPage)), 1);
    return array;
}

size_t disk_array_share(const Budget *budget) {
    return budget ? MIN(budget_share(budget->limit) / 2, MOST_MEMORY) : MOST_MEMORY;
}

static void make_pages(DiskArray *array) {
    Budget *budget = array->arena.budget;
    array->pages = ARENA_ZEROED(&array->arena, DiskPage, array->page_count, &array->error);
    if (array->pages && budget)
        raise_peak(&budget->disk_array_peak,
                   __atomic_add_fetch(&budget->disk_arrays, 1, __ATOMIC_RELAXED));
}

static bool write_page(DiskArray *array, const DiskPage *page) {
    if (!array->file && !(array->file = temporary_file_open(&array->error)))
        return false;
    array->file_pages = MAX(array->file_pages, page->number + 1);
    off_t offset = page->number * (off_t)array->page_bytes;
    for (size_t done = 0; done < array->page_bytes;) {
        ssize_t put = pwrite(fileno(array->file), page->data + done, array->page_bytes - done,
                             offset + (off_t)done);
        if (put < 0)
            return temporary_file_failed(&array->error);
        done += put;
    }
    return true;
}

static bool load_page(DiskArray *array, DiskPage *page, int64_t number) {
    if (page->changed && !write_page(array, page))
        return false;
    if (!page->data)
        page->data = arena_alloc(&array->arena, array->page_bytes, 1, &array->error);
    if (!page->data)
        return false;
    page->number = number;
    page->changed = false;
    if (number < array->file_pages)
        return temporary_file_read(array->file, page->data, array->page_bytes,
                                   number * array->page_bytes, &array->error);
    memset(page->data, 0, array->page_bytes);
    return true;
}

// NULL after a failure.
static char *find_item(DiskArray *array, int64_t index, bool to_change) {
    if (!array->pages && !array->failed)
        make_pages(array);
    array->failed |= !array->pages;
    if (array->failed)
        return NULL;
    size_t number = (size_t)index >> array->page_shift;
    DiskPage *page = &array->pages[number % array->page_count];
    if (!page->data || page->number != (int64_t)number)
        array->failed = !load_page(array, page, (int64_t)number);
    if (array->failed)
        return NULL;
    page->changed |= to_change;
    return page->data + (index - (number << array->page_shift)) * array->item_size;
}

void disk_array_get(DiskArray *array, int64_t index, void *item) {
    const char *stored = find_item(array, index, false);
    if (stored)
        memcpy(item, stored, array->item_size);
    else
        memset(item, 0, array->item_size);
}

void disk_array_set(DiskArray *array, int64_t index, const void *item) {
    char *stored = find_item(array, index, true);
    if (stored)
        memcpy(stored, item, array->item_size);
}

bool disk_array_check(const DiskArray *array, Error *error) {
    if (array->failed)
        *error = array->error;
    return !array->failed;
}

void disk_array_free(DiskArray *array) {
    if (array->file)
        fclose(array->file);
    if (array->pages && array->arena.budget)
        __atomic_sub_fetch(&array->arena.budget->disk_arrays, 1, __ATOMIC_RELAXED);
    arena_free(&array->arena);
    *array = (DiskArray){0};
}
