#include "tools/dpstats/commands.h"

#include <dlfcn.h>
#include <string.h>

// Where the system's LAPACK is OpenBLAS, it starts a thread on each core as it loads, and those
// spin for a tenth of a second. The fit is too small to need them.
static void stop_blas_threads(void) {
    void (*limit)(int) = dlsym(RTLD_DEFAULT, "openblas_set_num_threads");
    int (*stop)(void) = dlsym(RTLD_DEFAULT, "blas_thread_shutdown_");
    if (limit && stop) {
        limit(1);
        stop();
    }
}

int main(int argc, char **argv) {
    stop_blas_threads();
    if (argc > 1 && strcmp(argv[1], "neighbors") == 0)
        return neighbors_command(argc - 1, argv + 1, NULL);
    if (argc > 1 && strcmp(argv[1], "prepare") == 0)
        return prepare_command(argc - 1, argv + 1, NULL);
    if (argc > 1 && strcmp(argv[1], "merge") == 0)
        return merge_command(argc - 1, argv + 1);
    return bias_command(argc, argv, NULL);
}
