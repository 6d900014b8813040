#include "base/json.h"
#include "formats/json_tree.h"
#include "stats/stat_file.h"
#include "tools/cli.h"
#include "tools/dpstats/commands.h"
#include "tools/progress_bar.h"

#include <string.h>

static const char HELP[] =
    "Usage: dpstats prepare input.json --stat-file stat.hdf5 [-o ready.json] [options]\n"
    "\n"
    "Reads a DeePMD-kit training input, in JSON or YAML, and writes the statistics that "
    "DeePMD-kit\n"
    "would compute before it trains, from every frame.\n"
    "\n"
    "      --stat-file FILE    ends in .hdf5 or .h5; each branch of a multi-task input gets its "
    "own\n"
    "  -o, --output FILE       write the input, as JSON, ready to run\n";

typedef struct {
    const char *path, *stat_name, *ready_name;
    Arena arena;
    TrainingInput input;
    Output **stat_files; // of each task
} Command;

static Node *text_node(Command *command, const char *text, Error *error) {
    return node_text(&command->arena, text, strlen(text), error);
}

static bool open_stat_files(Command *command, Error *error) {
    const char *ending = strrchr(command->stat_name, '.');
    command->stat_files = ARENA_ARRAY(&command->arena, Output *, command->input.task_count, error);
    for (int i = 0; command->stat_files && i < command->input.task_count; i++) {
        const TrainingTask *task = &command->input.tasks[i];
        if (task->name && strchr(task->name, '/'))
            return FAIL(error, "%s: the branch %s cannot be part of a file's name", command->path,
                        task->name);
        const char *name = arena_printf(
            &cli.arena, error, "%.*s%s%s%s", (int)(ending - command->stat_name), command->stat_name,
            task->name ? "." : "", task->name ? task->name : "", ending);
        if (!name || !(command->stat_files[i] = cli_open_output(name, error)) ||
            !node_set(&command->arena, task->data, "stat_file", text_node(command, name, error),
                      error) ||
            !node_set(&command->arena, task->data, "stat_file_mode",
                      text_node(command, "read", error), error))
            return false;
    }
    return command->stat_files != NULL;
}

static bool write_ready(Command *command, FILE *out, Error *error) {
    if (!training_input_list_shards(&command->input, &command->arena, error))
        return FAIL_IN(error, "%s", command->path);
    json_t *json = json_tree_value(command->input.root, error);
    return json && json_write(json, out, error);
}

static void say_what_comes_next(const Command *command) {
    char folder[PATH_MAX];
    bool plugin = command->input.needs_zstd && cli_plugin_folder(folder);
    cli_say("next: %s%s%sdp --pt train '%s' --skip-neighbor-stat",
            plugin ? "HDF5_PLUGIN_PATH='" : "", plugin ? folder : "", plugin ? "' " : "",
            command->ready_name);
}

static bool run(Command *command, Error *error) {
    Output *ready = cli_start_budget(error) ? cli_open_output(command->ready_name, error) : NULL;
    if (!ready || !training_input_read(command->path, &command->arena, &command->input, error) ||
        !open_stat_files(command, error))
        return false;
    StreamSource source = {.data = cli_reader_options(NULL, 0),
                           .progress = progress_bar_start(cli.program, cli.quiet)};
    const Prepared *all = prepare_tasks(&command->input, &source, &command->arena, error);
    if (!all)
        return FAIL_IN(error, "%s", command->path);
    progress_bar_clear();
    for (int i = 0; i < command->input.task_count; i++)
        if (!stat_file_write(&all[i], command->stat_files[i], error))
            return false;
    if (ready->stream && !write_ready(command, ready->stream, error))
        return false;
    for (int i = 0; ready->stream != stdout && i < command->input.task_count; i++)
        prepared_write_text(&command->input.tasks[i], &all[i], cli.verbose, stdout);
    if (!cli_commit_outputs(error))
        return false;
    if (ready->stream)
        say_what_comes_next(command);
    cli_say("done in %s", cli_cost());
    return true;
}

int prepare_command(int argc, char **argv) {
    static const struct option OPTIONS[] = {
        {"stat-file", required_argument, NULL, OPTION_FIRST_FREE},
        {"output", required_argument, NULL, 'o'},
        COMMON_OPTIONS};
    cli_start("dpstats", HELP);
    Command command = {.arena.budget = &cli.budget};
    for (int option; (option = cli_next_option(argc, argv, "o:" COMMON_LETTERS, OPTIONS)) != -1;)
        *(option == 'o' ? &command.ready_name : &command.stat_name) = optarg;
    const char *ending = command.stat_name ? strrchr(command.stat_name, '.') : NULL;
    if (optind != argc - 1 || !ending ||
        (strcmp(ending, ".hdf5") != 0 && strcmp(ending, ".h5") != 0))
        cli_usage_error(
            "prepare takes one training input, and a --stat-file that ends in .hdf5 or .h5");
    command.path = argv[optind];
    Error error;
    bool ok = run(&command, &error);
    arena_free(&command.arena);
    return cli_finish(ok, &error);
}
