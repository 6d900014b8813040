#include "base/trees/json.h"
#include "base/util.h"
#include "tools/dpstats/merge.h"

#include <dlfcn.h>
#include <string.h>

enum { MOST_LISTED_ARGUMENTS = 200 };

// The first is the default, whose name is not typed.
static const Command *const COMMANDS[] = {&BIAS_COMMAND, &NEIGHBORS_COMMAND, &PREPARE_COMMAND,
                                          NULL};

static json_t *arguments;

const json_t *command_arguments(void) {
    return arguments;
}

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

// The default command's help lists the others too.
static const char *all_usages(void) {
    static char text[1024];
    int length = snprintf(text, sizeof text, "%s       %s", COMMANDS[0]->usage, MERGE_USAGE);
    for (const Command *const *command = COMMANDS + 1; *command; command++)
        length += snprintf(text + length, sizeof text - length, "       %s", (*command)->usage);
    return text;
}

static const Command *find_command(const char *word) {
    for (const Command *const *command = COMMANDS + 1; *command; command++)
        if (strcmp(word, (*command)->name) == 0)
            return *command;
    return COMMANDS[0];
}

int main(int argc, char **argv) {
    stop_blas_threads();
    cli_start("dpstats");
    const char *first = argc > 1 ? argv[1] : "";
    const bool merging = strcmp(first, "merge") == 0;
    Error error;
    const Command *command = merging
                                 ? merge_find_command(COMMANDS, (Words){argv + 2, argc - 2}, &error)
                                 : find_command(first);
    if (!command)
        return cli_finish(false, &error);

    arguments = json_array(); // before parsing reorders and cuts them
    for (int i = 1; i < MIN(argc, 1 + MOST_LISTED_ARGUMENTS); i++)
        arguments = json_appended(arguments, json_text(argv[i]));
    const int named = merging || command != COMMANDS[0];
    CommandLine line = {.usage = named ? command->usage : all_usages(),
                        .description = command->description,
                        .options = command->options,
                        .more_options = RUN_OPTIONS};
    if (merging)
        merge_describe(COMMANDS, &line);
    Words operands = cli_parse(&line, argc - named, argv + named);
    int status = run_command(command->name, &command->steps, merging, operands);
    json_decref(arguments);
    return status;
}
