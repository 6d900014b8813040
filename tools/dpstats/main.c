#include "tools/dpstats/commands.h"

#include <malloc.h>
#include <string.h>

int main(int argc, char **argv) {
    // By default the threshold rises, and freed blocks then stay resident, outside any budget.
    mallopt(M_MMAP_THRESHOLD, 512 * 1024);
    if (argc > 1 && strcmp(argv[1], "neighbors") == 0)
        return neighbors_command(argc - 1, argv + 1, NULL);
    if (argc > 1 && strcmp(argv[1], "prepare") == 0)
        return prepare_command(argc - 1, argv + 1, NULL);
    if (argc > 1 && strcmp(argv[1], "merge") == 0)
        return merge_command(argc - 1, argv + 1);
    return bias_command(argc, argv, NULL);
}
