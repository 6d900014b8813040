#include "base/files/files.h"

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

// base/files/output.c names them "NAME.TAG.partial".
static bool is_unfinished_output(const char *name) {
    enum { TAG_DIGITS = 8 };
    const char *ending = strstr(name, ".partial");
    return ending && ending - name > TAG_DIGITS + 1 && ending[-TAG_DIGITS - 1] == '.' &&
           strspn(ending - TAG_DIGITS, "0123456789abcdef") == TAG_DIGITS;
}

static bool is_never_listed(const char *name) {
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strncmp(name, "._", 2) == 0 ||
           strcmp(name, ".DS_Store") == 0 || strstr(name, ":Zone.Identifier") ||
           is_unfinished_output(name);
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

bool listing_add(Listing *listing, char kind, const char *name, Arena *arena, Error *error) {
    size_t bytes = strlen(name) + 2;
    if (listing->text_bytes + bytes > listing->capacity) {
        size_t capacity = MAX(2 * listing->capacity, 128) + bytes;
        if (capacity > 2 * GIB)
            return FAIL(error, "a system's folder has too many entries, such as %s", name);
        char *larger = arena_alloc(arena, capacity, 1, error);
        if (!larger)
            return false;
        if (listing->text)
            memcpy(larger, listing->text, listing->text_bytes);
        listing->text = larger;
        listing->capacity = capacity;
    }
    listing->text[listing->text_bytes] = kind;
    memcpy(listing->text + listing->text_bytes + 1, name, bytes - 1);
    listing->text_bytes += bytes;
    listing->count++;
    return true;
}

bool listing_sort(Listing *listing, Arena *arena, Error *error) {
    if (!listing->count)
        return true;
    listing->starts = ARENA_ARRAY(arena, uint32_t, listing->count, error);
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

// Beside readdir, this saves three system calls for each small folder.
bool folder_read(const char *path, VisitEntry *visit, void *context, Error *error) {
    _Alignas(struct dirent64) char entries[32 * KIB];
    int folder = open_patiently(path, O_DIRECTORY);
    if (folder < 0)
        return FAIL(error, "%s: %m", path);
    bool ok = true;
    ssize_t bytes = 0;
    // glibc has a wrapper only from 2.30.
    while (ok && (bytes = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0)
        for (const char *at = entries; ok && at < entries + bytes;) {
            const struct dirent64 *entry = (const struct dirent64 *)at;
            ok = is_never_listed(entry->d_name) ||
                 visit(context, kind_of(folder, entry), entry->d_name, error);
            at += entry->d_reclen;
        }
    ok = ok && (bytes == 0 || FAIL(error, "%s: %m", path));
    close(folder);
    return ok;
}

typedef struct {
    Listing *listing;
    Arena *arena;
} Filling;

static bool add_entry(void *context, char kind, const char *name, Error *error) {
    const Filling *filling = context;
    return listing_add(filling->listing, kind, name, filling->arena, error);
}

bool listing_read(const char *path, Arena *arena, Listing *listing, Error *error) {
    *listing = (Listing){0};
    return folder_read(path, add_entry, &(Filling){.listing = listing, .arena = arena}, error) &&
           listing_sort(listing, arena, error);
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
