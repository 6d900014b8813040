#include "base/json.h"
#include "formats/json_tree.h"
#include "stats/stat_file.h"
#include "tools/dpstats/commands.h"
#include "tools/dpstats/parts.h"
#include "tools/progress_bar.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define COMMAND "prepare"

static const char HELP[] =
    "Usage: dpstats prepare input.json --stat-file stat.hdf5 [-o ready.json] [options]\n"
    "\n"
    "Reads a DeePMD-kit training input, in JSON or YAML, and writes the statistics that "
    "DeePMD-kit\n"
    "would compute before it trains, from every frame.\n"
    "\n"
    "      --stat-file FILE    ends in .hdf5 or .h5; each branch of a multi-task input gets its "
    "own\n"
    "  -o, --output FILE       write the input, as JSON, ready to run\n" PART_HELP;

typedef struct {
    const char *path, *stat_name, *ready_name;
    Arena arena;
    TrainingInput input;
    Output **stat_files; // of each task
    Parts parts;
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
    if (!command->parts.merging &&
        !training_input_list_shards(&command->input, &command->arena, error))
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

// The parts keep the input with its shards listed, so that a merge needs no other file.
static json_t *details_for_merge(Command *command, json_t *input, Error *error) {
    TrainingInput listed;
    Node *copy = json_tree_from(input, &command->arena, error);
    if (!copy || !training_input_adopt(copy, command->path, &command->arena, &listed, error) ||
        !training_input_list_shards(&listed, &command->arena, error))
        return NULL;
    json_t *ready = json_tree_value(copy, error);
    return ready ? json_pack("{so sb}", "input", ready, "needs_zstd", listed.needs_zstd) : NULL;
}

static bool start_parts(Command *command, Error *error) {
    json_t *hash = json_null(), *details = json_null();
    if (command->path) {
        json_t *input = json_tree_value(command->input.root, error);
        char *text = input ? json_dumps(input, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
        details = input && command->parts.save ? details_for_merge(command, input, error) : details;
        json_decref(input);
        hash = text && details ? parts_hash_json(XXH3_64bits(text, strlen(text))) : NULL;
        free(text);
        if (!input || !details)
            return FAIL_IN(error, "%s", command->path);
    }
    return parts_start(&command->parts, COMMAND, json_pack("{so}", "training input", hash), details,
                       error);
}

static bool adopt_input_of_parts(Command *command, Error *error) {
    command->path = command->parts.first_part;
    Node *root = json_tree_from(parts_detail(&command->parts, "input"), &command->arena, error);
    if (!root ||
        !training_input_adopt(root, command->path, &command->arena, &command->input, error))
        return false;
    command->input.needs_zstd = json_is_true(parts_detail(&command->parts, "needs_zstd"));
    return true;
}

// An input that is given to a merge is only checked.
static bool read_input(Command *command, const ReaderOptions *files, Error *error) {
    Parts *parts = &command->parts;
    return (!parts->merging || parts_open(parts, COMMAND, files, error)) &&
           (!command->path ||
            training_input_read(command->path, &command->arena, &command->input, error)) &&
           (!parts_keep_state(parts) || start_parts(command, error)) &&
           (!parts->merging || adopt_input_of_parts(command, error));
}

static bool write_summary(const Command *command, const Prepared *all, Error *error) {
    int64_t frames = 0, atoms = 0;
    for (int i = 0; i < command->input.task_count; i++) {
        frames += all[i].survey->frames;
        atoms += all[i].survey->atoms;
    }
    return parts_write_summary(&command->parts, frames, atoms, NULL, true, error);
}

static bool write_result(Command *command, const Prepared *all, FILE *ready, Error *error) {
    for (int i = 0; i < command->input.task_count; i++)
        if (!stat_file_write(&all[i], command->stat_files[i], error))
            return false;
    if (ready && !write_ready(command, ready, error))
        return false;
    for (int i = 0; ready != stdout && i < command->input.task_count; i++)
        prepared_write_text(&command->input.tasks[i], &all[i], cli.verbose, stdout);
    return true;
}

static bool run(Command *command, const ReaderOptions *files, Error *error) {
    Parts *parts = &command->parts;
    Output *ready = cli_start_budget(error) ? cli_open_output(command->ready_name, error) : NULL;
    if (!ready || !read_input(command, files, error) ||
        (!parts->save && !open_stat_files(command, error)))
        return false;
    StreamSource source = {.data = cli_reader_options(NULL, 0),
                           .journal = parts->journal,
                           .progress = progress_bar_start(cli.program, cli.quiet)};
    const Prepared *all = prepare_tasks(&command->input, &source, &command->arena, error);
    if (!all)
        return parts->merging ? false : FAIL_IN(error, "%s", command->path);
    progress_bar_clear();
    if (!parts_finish(parts, error) ||
        !(parts->save ? write_summary(command, all, error)
                      : write_result(command, all, ready->stream, error)) ||
        !cli_commit_outputs(error))
        return false;
    if (ready->stream)
        say_what_comes_next(command);
    cli_say("done in %s", cli_cost());
    return true;
}

static bool ends_in(const char *name, const char *ending) {
    const char *dot = name ? strrchr(name, '.') : NULL;
    return dot && strcmp(dot, ending) == 0;
}

// Among the parts of a merge, the input may stand where a model would.
static int take_input(Command *command, char **words, int count) {
    int left = 0;
    for (int i = 0; i < count; i++) {
        bool is_input =
            !command->parts.merging || ((ends_in(words[i], ".json") || ends_in(words[i], ".yaml") ||
                                         ends_in(words[i], ".yml")) &&
                                        !state_file_is_meant(words[i]));
        if (is_input && !command->path)
            command->path = words[i];
        else
            words[left++] = words[i];
    }
    return left;
}

int prepare_command(int argc, char **argv, const char *merge_help) {
    static const struct option OPTIONS[] = {
        {"stat-file", required_argument, NULL, OPTION_FIRST_OWN},
        {"output", required_argument, NULL, 'o'},
        PART_OPTIONS,
        COMMON_OPTIONS};
    cli_start("dpstats", merge_help ? merge_help : HELP);
    Command command = {.arena.budget = &cli.budget, .parts.merging = merge_help != NULL};
    Parts *parts = &command.parts;
    for (int option;
         (option = parts_next_option(parts, argc, argv, "o:" COMMON_LETTERS, OPTIONS)) != -1;)
        *(option == 'o' ? &command.ready_name : &command.stat_name) = optarg;
    parts_leave_to_merge(parts, "--stat-file", command.stat_name);
    parts_leave_to_merge(parts, "-o", command.ready_name);
    int left = take_input(&command, argv + optind, argc - optind);
    if ((!parts->merging && (left || !command.path)) ||
        (!parts->save && !ends_in(command.stat_name, ".hdf5") &&
         !ends_in(command.stat_name, ".h5")))
        cli_usage_error("%s, and a --stat-file that ends in .hdf5 or .h5",
                        parts->merging ? "this merge takes the parts of prepare"
                                       : "prepare takes one training input");
    ReaderOptions files = cli_reader_options(argv + optind, left);
    Error error;
    bool ok = run(&command, &files, &error);
    parts_close(parts, ok);
    arena_free(&command.arena);
    return cli_finish(ok, &error);
}
