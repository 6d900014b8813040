// A merge is the command that made the parts, run with those in place of the data.
#include "stats/state_file.h"
#include "tools/dpstats/bias_options.h"
#include "tools/dpstats/commands.h"

#include <string.h>

static const char HELP[] =
    "Usage: dpstats merge PART... [MODEL] [options]\n"
    "\n"
    "Gives the result of a single run from all its parts, in any order. It does not read the\n"
    "data, and needs the MODEL only for -o. The options are those of the command that made the\n"
    "parts. One that shaped them need not be given again, and must agree if it is.\n"
    "\n"
    "  -o, --output FILE       write the model with the new bias and std; for prepare, the "
    "input\n" BIAS_OUTPUT_HELP
    "      --preset TYPE=EV    pin these biases in place of those that the parts were given\n"
    "      --rcond X           likewise\n"
    "      --stat-file FILE    for prepare: where the statistics go\n";

// So that the message is about the parts that are missing, and not about an unknown option.
static void guess_command(int argc, char **argv, CommandMain **command) {
    for (int i = 1; i < argc; i++)
        if (strstr(argv[i], "--stat-file") == argv[i])
            *command = prepare_command;
        else if (strstr(argv[i], "--rcut") == argv[i] || strcmp(argv[i], "-r") == 0)
            *command = neighbors_command;
}

// Which options there are depends on the command, so the parts are found by their content.
static bool find_command(int argc, char **argv, CommandMain **command, Error *error) {
    int at = 1;
    while (at < argc && !state_file_is_meant(argv[at]))
        at++;
    if (at == argc) {
        guess_command(argc, argv, command);
        return true;
    }
    StateFile file = {.stream = fopen(argv[at], "re"), .name = argv[at]};
    if (!file.stream)
        return FAIL(error, "%s: %m", file.name);
    json_t *job = state_file_read_job(&file, NULL, error);
    fclose(file.stream);
    if (!job)
        return false;
    const char *name = json_string_value(json_object_get(job, "command"));
    if (name && strcmp(name, "neighbors") == 0)
        *command = neighbors_command;
    if (name && strcmp(name, "prepare") == 0)
        *command = prepare_command;
    json_decref(job);
    return true;
}

int merge_command(int argc, char **argv) {
    CommandMain *command = bias_command;
    Error error;
    if (find_command(argc, argv, &command, &error))
        return command(argc, argv, HELP);
    cli_start("dpstats", HELP);
    return cli_finish(false, &error);
}
