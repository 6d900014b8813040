#include "formats/data/deepmd/total_size.h"

#include "formats/data/deepmd/file_names.h"
#include "formats/data/deepmd/walk.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

struct TotalSize {
    pthread_t thread;
    FolderWalk walk;
    const DataKind *kinds;
    int input_count;
    atomic_bool stopping;
    _Atomic int64_t result;
};

static int64_t system_bytes(const FolderWalk *walk) {
    int64_t bytes = 0;
    char path[2 * PATH_MAX];
    struct stat status;
    for (int i = 0; walk->listing && i < walk->listing->count; i++) {
        if (!listing_is_set(walk->listing, i))
            continue;
        snprintf(path, sizeof path, "%s/%s/coord.npy", walk->path, listing_name(walk->listing, i));
        if (stat(path, &status) == 0)
            bytes += status.st_size;
    }
    snprintf(path, sizeof path, "%s/coord.raw", walk->path);
    return !bytes && walk->listing && stat(path, &status) == 0 ? status.st_size : bytes;
}

static void *count_all(void *argument) {
    TotalSize *total_size = argument;
    int64_t bytes = 0;
    for (int input = 0; input < total_size->input_count; input++) {
        Error error; // the reader will meet and report the same one
        total_size->walk.input = input;
        total_size->walk.end = input + (total_size->kinds[input] == DATA_FOLDER);
        for (Next next; (next = walk_next(&total_size->walk, &error)) != NEXT_END;) {
            if ((next == NEXT_FAILED && !total_size->walk.broken) ||
                atomic_load(&total_size->stopping))
                return NULL;
            bytes += system_bytes(&total_size->walk);
        }
    }
    atomic_store(&total_size->result, bytes);
    return NULL;
}

TotalSize *total_size_start(const ReaderOptions *options, const DataKind *kinds) {
    TotalSize *total_size = malloc(sizeof *total_size);
    if (!total_size)
        return NULL;
    *total_size = (TotalSize){.walk = walk_new(options, WALK_NO_FILES),
                              .kinds = kinds,
                              .input_count = options->input_count,
                              .result = -1};
    if (pthread_create(&total_size->thread, NULL, count_all, total_size) == 0)
        return total_size;
    free(total_size);
    return NULL;
}

int64_t total_size_result(TotalSize *total_size) {
    return atomic_load(&total_size->result);
}

void total_size_stop(TotalSize *total_size) {
    if (!total_size)
        return;
    atomic_store(&total_size->stopping, true);
    pthread_join(total_size->thread, NULL);
    walk_close(&total_size->walk);
    free(total_size);
}
