#include "formats/systems/files.h"

#include "base/util.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_clutter(const char *name) {
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strncmp(name, "._", 2) == 0 ||
           strcmp(name, ".DS_Store") == 0 || strstr(name, ":Zone.Identifier");
}

static char kind_of(int folder, const struct dirent64 *entry) {
    if (entry->d_type == DT_REG || entry->d_type == DT_DIR)
        return entry->d_type == DT_REG ? ENTRY_FILE : ENTRY_FOLDER;
    struct stat status;
    if (fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return ENTRY_OTHER;
    bool is_link = S_ISLNK(status.st_mode);
    if (is_link && fstatat(folder, entry->d_name, &status, 0) != 0)
        return ENTRY_OTHER;
    if (S_ISDIR(status.st_mode))
        return is_link ? ENTRY_FOLDER_LINK : ENTRY_FOLDER;
    return S_ISREG(status.st_mode) ? ENTRY_FILE : ENTRY_OTHER;
}

static int compare_entries(const void *a, const void *b, void *text) {
    return strcmp((char *)text + *(const uint32_t *)a + 1, (char *)text + *(const uint32_t *)b + 1);
}

bool listing_add(Listing *listing, char kind, const char *name) {
    size_t bytes = strlen(name) + 2;
    if (listing->text_bytes + bytes > listing->capacity) {
        size_t capacity = MAX(2 * listing->capacity, 512) + bytes;
        errno = EOVERFLOW;
        char *larger = capacity <= 2 * GIB ? realloc(listing->text, capacity) : NULL;
        if (!larger)
            return false;
        listing->text = larger;
        listing->capacity = capacity;
    }
    listing->text[listing->text_bytes] = kind;
    memcpy(listing->text + listing->text_bytes + 1, name, bytes - 1);
    listing->text_bytes += bytes;
    listing->count++;
    return true;
}

bool listing_sort(Listing *listing) {
    if (!listing->count)
        return true;
    listing->starts = malloc(listing->count * sizeof *listing->starts);
    if (!listing->starts)
        return false;
    size_t at = 0;
    for (int i = 0; i < listing->count; i++, at += strlen(listing->text + at) + 1)
        listing->starts[i] = (uint32_t)at;
    qsort_r(listing->starts, listing->count, sizeof(uint32_t), compare_entries, listing->text);
    return true;
}

// Threads hold a file only for a moment, so one that finds no descriptor free waits for theirs.
static int open_patiently(const char *path, int flags) {
    enum { TRIES = 5000, MICROSECONDS = 1000 };
    for (int tries = 1;; tries++) {
        int file = open(path, flags | O_RDONLY | O_CLOEXEC);
        if (file >= 0 || errno != EMFILE || tries == TRIES)
            return file;
        usleep(MICROSECONDS);
    }
}

// Sets errno on failure. Beside readdir, this saves three system calls for each small folder.
static bool read_entries(int folder, Listing *listing) {
    _Alignas(struct dirent64) char entries[32 * KIB];
    ssize_t bytes = 0;
    // glibc has a wrapper only from 2.30.
    while ((bytes = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0)
        for (const char *at = entries; at < entries + bytes;) {
            const struct dirent64 *entry = (const struct dirent64 *)at;
            if (!is_clutter(entry->d_name) &&
                !listing_add(listing, kind_of(folder, entry), entry->d_name))
                return false;
            at += entry->d_reclen;
        }
    return bytes == 0;
}

bool listing_read(const char *path, Listing *listing, Error *error) {
    *listing = (Listing){0};
    int folder = open_patiently(path, O_DIRECTORY);
    bool ok = (folder >= 0 && read_entries(folder, listing) && listing_sort(listing)) ||
              FAIL(error, "%s: %m", path);
    if (folder >= 0)
        close(folder);
    return ok;
}

void listing_free(Listing *listing) {
    free(listing->text);
    free(listing->starts);
    *listing = (Listing){0};
}

bool listing_copy(const Listing *listing, Arena *arena, Listing *copy, Error *error) {
    *copy = *listing;
    copy->text = arena_copy(arena, listing->text, listing->text_bytes, error);
    copy->starts = arena_copy(arena, listing->starts, listing->count * sizeof(uint32_t), error);
    return copy->text && copy->starts;
}

bool listing_has(const Listing *listing, const char *name) {
    for (int i = 0; i < listing->count; i++)
        if (strcmp(listing_name(listing, i), name) == 0)
            return !listing_is_folder(listing, i);
    return false;
}

bool listing_is_set(const Listing *listing, int index) {
    return listing_kind(listing, index) != ENTRY_FILE &&
           strncmp(listing_name(listing, index), "set.", 4) == 0;
}

int file_open(const char *path, size_t *size, Error *error) {
    int file = open_patiently(path, O_NONBLOCK); // a pipe must not block the open
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0) {
        error_set(error, "%s: %m", path);
    } else if (!S_ISREG(status.st_mode)) {
        error_set(error, "%s: not a regular file", path);
    } else {
        *size = status.st_size;
        return file;
    }
    if (file >= 0)
        close(file);
    return -1;
}

bool file_read(int file, const char *path, void *out, size_t bytes, size_t offset, Error *error) {
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(file, (char *)out + done, bytes - done, (off_t)(offset + done));
        if (got < 0)
            return FAIL(error, "%s: %m", path);
        if (got == 0)
            return FAIL(error, "%s: the file shrank while it was read", path);
        done += got;
    }
    return true;
}

char *file_read_all(const char *path, size_t limit, Arena *arena, size_t *size, Error *error) {
    int file = file_open(path, size, error);
    if (file < 0)
        return NULL;
    char *text = NULL;
    if (*size > limit)
        error_set(error, "%s: %zu bytes are above the limit of %zu", path, *size, limit);
    else
        text = arena_alloc(arena, *size + 1, 1, error);
    bool ok = text && file_read(file, path, text, *size, 0, error);
    close(file);
    if (!ok)
        return NULL;
    text[*size] = '\0';
    return text;
}
