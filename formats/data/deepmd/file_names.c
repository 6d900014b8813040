#include "formats/data/deepmd/file_names.h"

#include <string.h>
#include <strings.h>

// If the first `*length` bytes have one of the endings, takes it off.
static bool take_ending(const char *name, size_t *length, const char *const *endings) {
    for (; *endings; endings++) {
        size_t size = strlen(*endings);
        if (*length >= size && strncasecmp(name + *length - size, *endings, size) == 0) {
            *length -= size;
            return true;
        }
    }
    return false;
}

bool file_looks_like_data(const char *path) {
    static const char *const COMPRESSED[] = {".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip", NULL};
    static const char *const DATA[] = {".xyz",  ".extxyz",  ".exyz", ".h5", ".hdf5", ".hdf", ".mdb",
                                       ".lmdb", ".aselmdb", ".traj", ".db", ".npz",  NULL};
    size_t length = strlen(path);
    take_ending(path, &length, COMPRESSED);
    return take_ending(path, &length, DATA) && !file_is_dispensable(path);
}

bool file_is_dispensable(const char *path) {
    static const char *const LOCKS[] = {"mdb-lock", NULL};
    const char *name = basename(path);
    return strcmp(name, "lock.mdb") == 0 || strcasecmp(name, "Thumbs.db") == 0 ||
           strcasecmp(name, "desktop.ini") == 0 ||
           take_ending(name, &(size_t){strlen(name)}, LOCKS);
}

bool entry_is_set(char kind, const char *name) {
    return kind != ENTRY_FILE && strncmp(name, "set.", strlen("set.")) == 0;
}
