#include "formats/data/selection/inputs.h"

#include "base/files/files.h"
#include "base/files/lines.h"
#include "formats/data/selection/list_file.h"
#include "formats/hdf5/h5_file.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

bool data_kind_lists_frames(DataKind kind) {
    switch (kind) { // has no default, so that the compiler asks about a new kind
    case DATA_LMDB:
    case DATA_XYZ: return true;
    case DATA_FOLDER:
    case DATA_PACK:
    case DATA_HDF5: break;
    }
    return false;
}

const InputSubset *input_subset(const InputSubset *subsets, const char *input) {
    while (subsets && subsets->input != input)
        subsets = subsets->next;
    return subsets;
}

static bool holds_lmdb(const char *folder, struct stat *status) {
    char path[PATH_MAX + sizeof "/data.mdb"];
    snprintf(path, sizeof path, "%s/data.mdb", folder);
    return stat(path, status) == 0;
}

static bool identify_hdf5(const char *path, DataKind *kind, Error *error) {
    H5File file;
    Error ignored; // nothing was written
    bool is_pack = false;
    bool ok = h5_open(&file, path, error) && h5_exists(&file, INDEX_GROUP, &is_pack, error);
    h5_close(&file, &ignored);
    *kind = is_pack ? DATA_PACK : DATA_HDF5;
    return ok;
}

static bool looks_like_xyz(const char *path, const char *start) {
    const char *ending = strrchr(path, '.');
    start = skip_space(start + (strncmp(start, "\xef\xbb\xbf", 3) == 0 ? 3 : 0));
    return isdigit((unsigned char)*start) ||
           (ending && (strcasecmp(ending, ".xyz") == 0 || strcasecmp(ending, ".extxyz") == 0));
}

static bool identify_file(const char *path, DataKind *kind, Error *error) {
    // How gzip, bzip2, xz and zstd files start.
    static const char *const COMPRESSED[] = {"\x1f\x8b", "BZh", "\3757zXZ", "\x28\xb5\x2f\xfd"};
    char start[256] = {0};
    size_t size = 0;
    int file = file_open(path, &size, error);
    if (file < 0)
        return false;
    bool ok = file_read(file, path, start, size < sizeof start ? size : sizeof start - 1, 0, error);
    close(file);
    if (!ok)
        return false;
    for (size_t i = 0; i < sizeof COMPRESSED / sizeof *COMPRESSED; i++)
        if (strncmp(start, COMPRESSED[i], strlen(COMPRESSED[i])) == 0)
            return FAIL(error, "%s: the file is compressed; decompress it first", path);
    enum { LMDB_MAGIC_OFFSET = 16 }; // after the header of the first page
    bool is_hdf5 = memcmp(start, "\211HDF", 4) == 0;
    if (!is_hdf5 && memcmp(start + LMDB_MAGIC_OFFSET, "\xde\xc0\xef\xbe", 4) == 0)
        *kind = DATA_LMDB;
    else if (!is_hdf5 && looks_like_xyz(path, start))
        *kind = DATA_XYZ;
    else if (!identify_hdf5(path, kind, error)) // its signature can also come after a user block
        return !is_hdf5 && FAIL(error,
                                "%s: expected a folder of systems, a pack, or DeePMD HDF5, LMDB or "
                                "extended XYZ; this is not an HDF5 file, nor one of the others",
                                path);
    return true;
}

bool input_identify(const char *input, const InputSubset *subsets, DataKind *kind, int64_t *bytes,
                    Error *error) {
    const InputSubset *subset = input_subset(subsets, input);
    struct stat status;
    if (stat(input, &status) != 0)
        return FAIL(error, "%s: %m", input);
    if (S_ISDIR(status.st_mode))
        *kind = !subset && holds_lmdb(input, &status) ? DATA_LMDB : DATA_FOLDER;
    else if (!S_ISREG(status.st_mode))
        return FAIL(error, "%s: expected a folder or a regular file", input);
    else if (!identify_file(input, kind, error))
        return false;
    *bytes = *kind == DATA_FOLDER ? 0 : status.st_size;
    if (!subset || !subset->group)
        return true;
    if (*kind != DATA_HDF5 && *kind != DATA_PACK)
        return FAIL(error, "%s: not an HDF5 file, so it has no group /%s", input, subset->group);
    *kind = DATA_HDF5;
    return true;
}

static bool add_subset(InputList *inputs, InputSubset subset, Error *error) {
    subset.next = inputs->subsets;
    inputs->subsets =
        subset.input ? arena_copy(inputs->arena, &subset, sizeof subset, error) : NULL;
    return inputs->subsets &&
           ARENA_PUSH(inputs->arena, inputs->paths, inputs->count, subset.input, error);
}

bool inputs_add(InputList *inputs, const char *word, Error *error) {
    bool exists = access(word, F_OK) == 0;
    for (const char *mark = word; !exists && (mark = strchr(mark, '#')); mark++) {
        struct stat status;
        const char *file = arena_printf(inputs->arena, error, "%.*s", (int)(mark - word), word);
        char *group = arena_printf(inputs->arena, error, "%s", mark + 1 + strspn(mark + 1, "/"));
        if (!file || !group)
            return false;
        if (stat(file, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        if (*list_file_tidy_path(group) && strcmp(group, ".") != 0)
            return add_subset(inputs, (InputSubset){.input = file, .group = group}, error);
        word = file;
        break;
    }
    return ARENA_PUSH(inputs->arena, inputs->paths, inputs->count, word, error);
}

typedef struct {
    InputList *inputs;
    InputSubset folders;
    bool outside; // some folder is not plainly under the current one
} Listed;

static bool add_listed(void *context, ListEntry entry, Error *error) {
    Listed *listed = context;
    Arena *arena = listed->inputs->arena;
    struct stat status;
    const char *path = arena_printf(arena, error, "%s", list_file_tidy_path(entry.name));
    if (!path)
        return false;
    bool exists = stat(path, &status) == 0;
    if (!exists && !strchr(path, '#'))
        return FAIL(error, "'%s': %m", path);
    if (!exists || !S_ISDIR(status.st_mode) || holds_lmdb(path, &status))
        return inputs_add(listed->inputs, path, error);
    listed->outside |= *path == '/' || strstr(path, "..") || strcmp(path, ".") == 0;
    return ARENA_PUSH(arena, listed->folders.members, listed->folders.member_count, path, error);
}

// Makes the members relative to the deepest folder that holds them all, and that the input.
static bool find_common_folder(InputSubset *subset, Arena *arena, Error *error) {
    size_t length = 0;
    for (int i = 0; i < subset->member_count; i++) {
        char real[PATH_MAX];
        if (!realpath(subset->members[i], real))
            return FAIL(error, "%s: %m", subset->members[i]);
        if (!(subset->members[i] = arena_printf(arena, error, "%s", real)))
            return false;
        length = i ? length : strlen(real);
        while (length && (strncmp(real, subset->members[0], length) != 0 ||
                          (real[length] && real[length] != '/') ||
                          (subset->members[0][length] && subset->members[0][length] != '/')))
            length--;
    }
    subset->input =
        arena_printf(arena, error, "%.*s", length ? (int)length : 1, subset->members[0]);
    for (int i = 0; i < subset->member_count; i++)
        subset->members[i] += length + (subset->members[i][length] == '/');
    return subset->input != NULL;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool inputs_add_list(InputList *inputs, const char *list, Error *error) {
    int before = inputs->count;
    Listed listed = {.inputs = inputs, .folders.input = arena_printf(inputs->arena, error, ".")};
    InputSubset *folders = &listed.folders;
    if (!list_file_read(list, false, add_listed, &listed, error))
        return false;
    if (!folders->member_count)
        return inputs->count > before || FAIL(error, "%s: the list names no input", list);
    if (listed.outside && !find_common_folder(folders, inputs->arena, error))
        return false;
    qsort(folders->members, folders->member_count, sizeof *folders->members, compare_paths);
    return add_subset(inputs, *folders, error);
}
