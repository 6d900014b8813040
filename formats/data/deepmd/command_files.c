#include "formats/data/deepmd/command_files.h"

#include "formats/data/pack/pack_file.h"

#include <pthread.h>
#include <stdio.h>

typedef struct {
    uint64_t device, inode, role;
} FileKey;

static struct {
    pthread_mutex_t lock;
    Arena arena;
    Names keys;
    const char *const *inputs; // the list that was added last
} files = {.lock = PTHREAD_MUTEX_INITIALIZER, .keys.arena = &files.arena};

static bool has(const struct stat *status, FileRole role) {
    FileKey key = {.device = status->st_dev, .inode = status->st_ino, .role = role};
    return names_find_bytes(&files.keys, &key, sizeof key) >= 0;
}

static bool add_file(const char *path, FileRole role, Error *error) {
    struct stat status;
    return stat(path, &status) != 0 ||
           names_add_bytes(
               &files.keys,
               &(FileKey){.device = status.st_dev, .inode = status.st_ino, .role = role},
               sizeof(FileKey), error) >= 0;
}

static bool add_shards(const char *path, FileRole role, Budget *budget, Error *error) {
    PackFile pack;
    Error ignored; // whoever reads it says what is wrong
    bool is_open = pack_file_open(&pack, path, budget, &ignored), ok = true;
    for (int i = 0; is_open && ok && i < pack.shard_count; i++)
        ok = add_file(pack.shards[i].path, role, error);
    pack_file_close(&pack);
    return ok;
}

static bool add_data(const char *path, FileRole role, Budget *budget, Error *error) {
    DataKind kind = DATA_FOLDER;
    Error ignored;
    char database[PATH_MAX + sizeof "/data.mdb"];
    snprintf(database, sizeof database, "%s/data.mdb", path);
    bool is_data = input_identify(path, NULL, &kind, &(int64_t){0}, &ignored);
    return add_file(path, role, error) &&
           (!is_data || kind != DATA_LMDB || add_file(database, role, error)) &&
           (!is_data || kind != DATA_PACK || add_shards(path, role, budget, error));
}

bool command_files_add_output(const char *path, Budget *budget, Error *error) {
    pthread_mutex_lock(&files.lock);
    bool ok = add_data(path, FILE_OUTPUT, budget, error);
    pthread_mutex_unlock(&files.lock);
    return ok;
}

static bool add_inputs(const ReaderOptions *options, Error *error) {
    const char *const *inputs = options->command_inputs ? options->command_inputs : options->inputs;
    int count = options->command_inputs ? options->command_input_count : options->input_count;
    for (int i = 0; files.inputs != inputs && i < count; i++) {
        const InputSubset *subset = input_subset(options->subsets, inputs[i]);
        if (!add_data(inputs[i], subset && subset->group ? FILE_SUBSET_INPUT : FILE_INPUT,
                      options->budget, error))
            return false;
    }
    files.inputs = inputs;
    return true;
}

bool command_files_role(const ReaderOptions *options, const char *path, FileRole *role,
                        Error *error) {
    struct stat status;
    *role = stat(path, &status) == 0 ? FILE_OUTPUT : FILE_OTHER;
    pthread_mutex_lock(&files.lock);
    bool ok = add_inputs(options, error);
    while (*role != FILE_OTHER && !has(&status, *role))
        --*role;
    pthread_mutex_unlock(&files.lock);
    return ok;
}

bool command_files_has_output(const struct stat *status) {
    pthread_mutex_lock(&files.lock);
    bool found = has(status, FILE_OUTPUT);
    pthread_mutex_unlock(&files.lock);
    return found;
}
