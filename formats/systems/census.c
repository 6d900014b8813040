#include "formats/systems/census.h"

#include "formats/systems/walk.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

struct Census {
    pthread_t thread;
    Walk walk;
    const bool *is_folder;
    int input_count;
    atomic_bool stopping;
    _Atomic int64_t result;
};

static int64_t system_bytes(const Walk *walk) {
    int64_t bytes = 0;
    for (int i = 0; walk->listing && i < walk->listing->count; i++) {
        char path[2 * PATH_MAX];
        struct stat status;
        if (!listing_is_set(walk->listing, i))
            continue;
        snprintf(path, sizeof path, "%s/%s/coord.npy", walk->path, listing_name(walk->listing, i));
        if (stat(path, &status) == 0)
            bytes += status.st_size;
    }
    return bytes;
}

static void *count_all(void *argument) {
    Census *census = argument;
    int64_t bytes = 0;
    for (int input = 0; input < census->input_count; input++) {
        Error error; // the reader will meet and report the same one
        census->walk.input = input;
        census->walk.end = input + census->is_folder[input];
        for (Next next; (next = walk_next(&census->walk, &error)) != NEXT_END;) {
            if (next == NEXT_FAILED || atomic_load(&census->stopping))
                return NULL;
            bytes += system_bytes(&census->walk);
        }
    }
    atomic_store(&census->result, bytes);
    return NULL;
}

Census *census_start(const char *const *inputs, const bool *is_folder, int count) {
    Census *census = malloc(sizeof *census);
    if (!census)
        return NULL;
    *census =
        (Census){.walk.inputs = inputs, .is_folder = is_folder, .input_count = count, .result = -1};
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
