#include "formats/data/deepmd/folder_entries.h"

#include "base/files/disk_array.h"
#include "base/util.h"

#include <string.h>

typedef struct {
    FolderEntries *entries;
    const char *path;
    Arena *arena;
    size_t limit, longest;
} Reading;

static bool is_too_long(const Reading *reading) {
    return reading->entries->listing.text_bytes > reading->limit;
}

static bool add_to_listing(void *context, char kind, const char *name, Error *error) {
    Reading *reading = context;
    reading->longest = MAX(reading->longest, strlen(name));
    reading->entries->is_system |= !entry_is_folder(kind) && strcmp(name, "type.raw") == 0;
    return is_too_long(reading) ||
           listing_add(&reading->entries->listing, kind, name, reading->arena, error);
}

static bool add_to_sort(void *context, char kind, const char *name, Error *error) {
    Reading *reading = context;
    char *record = reading->entries->record;
    if (strlen(name) > reading->longest)
        return FAIL(error, "%s: the folder changed while it was read", reading->path);
    record[0] = kind;
    memcpy(record + 1, name, strlen(name) + 1);
    return disk_sort_add(&reading->entries->sort, record, error);
}

static int compare_records(const void *a, const void *b) {
    return strcmp((const char *)a + 1, (const char *)b + 1);
}

static bool read_from_disk(void *source, const char *path, VisitEntry *visit, void *context,
                           Error *error) {
    (void)source;
    return folder_read(path, visit, context, error);
}

bool folder_entries_open(FolderEntries *entries, const char *path, Arena *arena, Error *error) {
    return folder_entries_open_from(entries, read_from_disk, NULL, path, arena, error);
}

bool folder_entries_open_from(FolderEntries *entries, ReadFolder *read, void *source,
                              const char *path, Arena *arena, Error *error) {
    *entries = (FolderEntries){0};
    ArenaMark mark = arena->top;
    // A listing that grows takes about four times its text.
    Reading reading = {.entries = entries,
                       .path = path,
                       .arena = arena,
                       .limit = disk_array_share(arena->budget) / 4};
    if (!read(source, path, add_to_listing, &reading, error))
        return false;
    if (!is_too_long(&reading))
        return listing_sort(&entries->listing, arena, error);
    arena_rewind(arena, mark);
    entries->listing = (Listing){0};
    reading.limit = SIZE_MAX;
    if (entries->is_system)
        return read(source, path, add_to_listing, &reading, error) &&
               listing_sort(&entries->listing, arena, error);
    entries->sort =
        (DiskSort){.arena = arena, .size = reading.longest + 2, .compare = compare_records};
    entries->record = arena_zeroed(arena, entries->sort.size, 1, error);
    return entries->record && read(source, path, add_to_sort, &reading, error);
}

void folder_entries_close(FolderEntries *entries) {
    disk_sort_close(&entries->sort);
    *entries = (FolderEntries){0};
}

Next folder_entries_next(FolderEntries *entries, char *kind, const char **name, Error *error) {
    if (entries->record) {
        Next next = disk_sort_next(&entries->sort, entries->record, error);
        *kind = entries->record[0];
        *name = entries->record + 1;
        return next;
    }
    if (entries->next == entries->listing.count)
        return NEXT_END;
    *kind = listing_kind(&entries->listing, entries->next);
    *name = listing_name(&entries->listing, entries->next++);
    return NEXT_READY;
}
