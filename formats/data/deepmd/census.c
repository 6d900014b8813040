#include "formats/data/deepmd/census.h"

#include "formats/data/deepmd/walk.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

struct Census {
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
    Census *census = argument;
    int64_t bytes = 0;
    for (int input = 0; input < census->input_count; input++) {
        Error error; // the reader will meet and report the same one
        census->walk.input = input;
        census->walk.end = input + (census->kinds[input] == DATA_FOLDER);
        for (Next next; (next = walk_next(&census->walk, &error)) != NEXT_END;) {
            if ((next == NEXT_FAILED && !census->walk.broken) || atomic_load(&census->stopping))
                return NULL;
            bytes += system_bytes(&census->walk);
        }
    }
    atomic_store(&census->result, bytes);
    return NULL;
}

Census *census_start(const ReaderOptions *options, const DataKind *kinds) {
    Census *census = malloc(sizeof *census);
    if (!census)
        return NULL;
    *census = (Census){.walk = walk_new(options, WALK_NO_FILES),
                       .kinds = kinds,
                       .input_count = options->input_count,
                       .result = -1};
    if (pthread_create(&census->thread, NULL, count_all, census) == 0)
        return census;
    free(census);
    return NULL;
}

int64_t census_result(Census *census) {
    return atomic_load(&census->result);
}

void census_stop(Census *census) {
    if (!census)
        return;
    atomic_store(&census->stopping, true);
    pthread_join(census->thread, NULL);
    walk_close(&census->walk);
    free(census);
}
