// Reading folders and files.
#pragma once

#include "base/arena.h"

#include <stdint.h>

enum { ENTRY_FILE = 'f', ENTRY_FOLDER = 'd', ENTRY_FOLDER_LINK = 'l', ENTRY_OTHER = '?' };

// A folder's entries, sorted by name. Kept compact, because a folder can hold millions.
typedef struct {
    char *text; // for each entry: its kind, its name, and a NUL
    uint32_t *starts;
    size_t text_bytes, capacity;
    int count;
} Listing;

// Calls `visit` for each entry, in no order. Links count as what they lead to; a broken one is
// ENTRY_OTHER. The hidden files that macOS and Windows leave in folders are left out, and so are
// our own unfinished outputs.
typedef bool VisitEntry(void *context, char kind, const char *name, Error *error);
bool folder_read(const char *path, VisitEntry *visit, void *context, Error *error);

// Those entries. They belong to the arena.
bool listing_read(const char *path, Arena *arena, Listing *listing, Error *error);

// For a listing from elsewhere: start from zero, add all entries, then sort.
bool listing_add(Listing *listing, char kind, const char *name, Arena *arena, Error *error);
bool listing_sort(Listing *listing, Arena *arena, Error *error);

// The copy belongs to the arena.
bool listing_copy(const Listing *listing, Arena *arena, Listing *copy, Error *error);

static inline const char *listing_name(const Listing *listing, int index) {
    return listing->text + listing->starts[index] + 1;
}

static inline char listing_kind(const Listing *listing, int index) {
    return listing->text[listing->starts[index]];
}

static inline bool entry_is_folder(char kind) {
    return kind == ENTRY_FOLDER || kind == ENTRY_FOLDER_LINK;
}

static inline bool listing_is_folder(const Listing *listing, int index) {
    return entry_is_folder(listing_kind(listing, index));
}

bool listing_has(const Listing *listing, const char *name);

// Opens a regular file. Returns its descriptor, or -1.
int file_open(const char *path, size_t *size, Error *error);

// Reads exactly `bytes`.
bool file_read(int file, const char *path, void *out, size_t bytes, size_t offset, Error *error);

// The whole file, followed by a NUL. NULL on failure, which a size above `limit` is too.
char *file_read_all(const char *path, size_t limit, Arena *arena, size_t *size, Error *error);
