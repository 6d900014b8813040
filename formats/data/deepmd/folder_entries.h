// Goes through a folder's entries in the order of their names. A very long list is sorted on disk.
#pragma once

#include "base/files/disk_sort.h"
#include "base/files/files.h"

typedef struct {
    bool is_system;  // it has a type.raw
    Listing listing; // empty if the entries are on disk, which those of a system never are
    int next;
    DiskSort sort;
    char *record; // an entry's kind and name
} FolderEntries;

// Memory comes from the arena. Call folder_entries_close also after a failure.
bool folder_entries_open(FolderEntries *entries, const char *path, Arena *arena, Error *error);

// The same for what is not a folder on disk. `read` is as folder_read, and may be called twice.
typedef bool ReadFolder(void *source, const char *path, VisitEntry *visit, void *context,
                        Error *error);
bool folder_entries_open_from(FolderEntries *entries, ReadFolder *read, void *source,
                              const char *path, Arena *arena, Error *error);
void folder_entries_close(FolderEntries *entries);

// The name is valid until the next call.
Next folder_entries_next(FolderEntries *entries, char *kind, const char **name, Error *error);
