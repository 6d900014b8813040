#include "formats/data/deepmd/own_files.h"

#include "formats/data/pack/pack_file.h"

#include <pthread.h>
#include <stdio.h>

typedef struct {
    uint64_t device, inode, own;
} Key;

static struct {
    pthread_mutex_t lock;
    Arena arena;
    Names keys;
    const char *const *inputs; // the list that was added last
} files = {.lock = PTHREAD_MUTEX_INITIALIZER, .keys.arena = &files.arena};

static bool has(const struct stat *status, OwnFile own) {
    Key key = {status->st_dev, status->st_ino, own};
    return names_find_bytes(&files.keys, &key, sizeof key) >= 0;
}

static bool add_file(const char *path, OwnFile own, Error *error) {
    struct stat status;
    return stat(path, &status) != 0 ||
           names_add_bytes(&files.keys, &(Key){status.st_dev, status.st_ino, own}, sizeof(Key),
                           error) >= 0;
}

static bool add_shards(const char *path, OwnFile own, Budget *budget, Error *error) {
    PackFile pack;
    Error ignored; // whoever reads it says what is wrong
    bool is_open = pack_file_open(&pack, path, budget, &ignored), ok = true;
    for (int i = 0; is_open && ok && i < pack.shard_count; i++)
        ok = add_file(pack.shards[i].path, own, error);
    pack_file_close(&pack);
    return ok;
}

static bool add_data(const char *path, OwnFile own, Budget *budget, Error *error) {
    DataKind kind = DATA_FOLDER;
    Error ignored;
    char database[PATH_MAX + sizeof "/data.mdb"];
    snprintf(database, sizeof database, "%s/data.mdb", path);
    bool is_data = input_identify(path, NULL, &kind, &(int64_t){0}, &ignored);
    return add_file(path, own, error) &&
           (!is_data || kind != DATA_LMDB || add_file(database, own, error)) &&
           (!is_data || kind != DATA_PACK || add_shards(path, own, budget, error));
}

bool own_files_add_output(const char *path, Budget *budget, Error *error) {
    pthread_mutex_lock(&files.lock);
    bool ok = add_data(path, OWN_OUTPUT, budget, error);
    pthread_mutex_unlock(&files.lock);
    return ok;
}

static bool add_inputs(const ReaderOptions *options, Error *error) {
    const char *const *inputs = options->command_inputs ? options->command_inputs : options->inputs;
    int count = options->command_inputs ? options->command_input_count : options->input_count;
    for (int i = 0; files.inputs != inputs && i < count; i++) {
        const InputPart *part = input_part(options->parts, inputs[i]);
        if (!add_data(inputs[i], part && part->group ? OWN_IN_PART : OWN_INPUT, options->budget,
                      error))
            return false;
    }
    files.inputs = inputs;
    return true;
}

bool own_files_find(const ReaderOptions *options, const char *path, OwnFile *own, Error *error) {
    struct stat status;
    *own = stat(path, &status) == 0 ? OWN_OUTPUT : OWN_NONE;
    pthread_mutex_lock(&files.lock);
    bool ok = add_inputs(options, error);
    while (*own != OWN_NONE && !has(&status, *own))
        --*own;
    pthread_mutex_unlock(&files.lock);
    return ok;
}

bool own_files_has_output(const struct stat *status) {
    pthread_mutex_lock(&files.lock);
    bool found = has(status, OWN_OUTPUT);
    pthread_mutex_unlock(&files.lock);
    return found;
}
