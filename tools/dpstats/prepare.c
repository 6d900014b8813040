#include "base/trees/json_tree.h"
#include "stats/bias/outliers/outliers.h"
#include "stats/prepare/stat_file.h"
#include "tools/cli/progress_bar.h"
#include "tools/dpstats/commands.h"
#include "tools/dpstats/parts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

typedef struct {
    const char *path, *stat_name, *ready_name, *outliers_name;
    bool no_outliers;
    Output *ready, *outliers;
    Arena arena;
    TrainingInput input;
    Output **stat_files; // of each task
    Parts *parts;
} PrepareRun;

static Node *text_node(PrepareRun *command, const char *text, Error *error) {
    return node_text(&command->arena, text, strlen(text), error);
}

static bool open_stat_files(PrepareRun *command, Error *error) {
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
        if (!name || !(command->stat_files[i] = cli_open_output(name, OUTPUT_STATISTICS, error)) ||
            !node_set(&command->arena, task->data, "stat_file", text_node(command, name, error),
                      error) ||
            !node_set(&command->arena, task->data, "stat_file_mode",
                      text_node(command, "read", error), error))
            return false;
    }
    return command->stat_files != NULL;
}

static bool write_ready(PrepareRun *command, FILE *out, Error *error) {
    if (!command->parts->merging &&
        !training_systems_list_shards(&command->input, &command->arena, error))
        return FAIL_IN(error, "%s", command->path);
    json_tree_write(command->input.root, out);
    return true;
}

static void say_what_comes_next(const PrepareRun *command) {
    char folder[PATH_MAX], name[PATH_MAX + 2];
    bool plugin = command->input.needs_zstd && cli_plugin_folder(folder);
    // DeePMD-kit would take a leading dash for an option.
    snprintf(name, sizeof name, "%s%s", *command->ready_name == '-' ? "./" : "",
             command->ready_name);
    cli_say("next: %s%s%sdp --pt train %s --skip-neighbor-stat", plugin ? "HDF5_PLUGIN_PATH=" : "",
            plugin ? cli_quoted(folder) : "", plugin ? " " : "", cli_quoted(name));
}

// NULL on failure.
static json_t *as_text(const Node *root) {
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (out)
        json_tree_write(root, out);
    json_t *value = out && fclose(out) == 0 ? json_string(text) : NULL;
    free(text);
    return value;
}

// The parts keep the input with its shards listed, so that a merge needs no other file.
static json_t *details_for_merge(PrepareRun *command, Error *error) {
    TrainingInput listed;
    bool exact = true;
    Node *copy = node_copy(&command->arena, command->input.root, INT64_MAX, error);
    if (!copy || !training_input_adopt(copy, command->path, &command->arena, &listed, error) ||
        !training_systems_list_shards(&listed, &command->arena, error))
        return NULL;
    json_t *ready = json_tree_value(copy, &exact, error);
    json_t *details = ready ? json_pack("{so sb}", "input", exact ? ready : as_text(copy),
                                        "needs_zstd", listed.needs_zstd)
                            : NULL;
    if (!exact)
        json_decref(ready);
    if (ready && !details)
        error_set(error, "out of host memory");
    return details;
}

static bool has_min_pair_dist(const TrainingInput *input) {
    for (int i = 0; i < input->task_count; i++)
        if (training_task_min_distance(&input->tasks[i]) > 0)
            return true;
    return false;
}

// The option min_pair_dist tells these states from those of the first release, which ignored it.
static bool start_parts(PrepareRun *command, Error *error) {
    json_t *hash = json_null(), *details = json_null();
    if (command->path) {
        bool exact = true;
        json_t *input = json_tree_value(command->input.root, &exact, error);
        char *text = input ? json_dumps(input, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
        details = input && command->parts->save ? details_for_merge(command, error) : details;
        json_decref(input);
        hash = text && details ? parts_hash_json(XXH3_64bits(text, strlen(text))) : NULL;
        free(text);
        if (!input || !details)
            return FAIL_IN(error, "%s", command->path);
    }
    json_t *filters = has_min_pair_dist(&command->input) ? json_true() : NULL;
    return parts_start(command->parts,
                       json_pack("{so so*}", "training input", hash, "min_pair_dist", filters),
                       details, error);
}

static bool adopt_input_of_parts(PrepareRun *command, Error *error) {
    json_t *input = parts_detail(command->parts, "input");
    command->path = command->parts->first_part;
    Node *root = json_is_string(input)
                     ? json_tree_parse(json_string_value(input), json_string_length(input),
                                       &command->arena, error)
                     : json_tree_from(input, &command->arena, error);
    if (!root)
        return FAIL_IN(error, "%s", command->path);
    if (!training_input_adopt(root, command->path, &command->arena, &command->input, error))
        return false;
    command->input.needs_zstd = json_is_true(parts_detail(command->parts, "needs_zstd"));
    return !has_min_pair_dist(&command->input) ||
           json_is_true(parts_option(command->parts, "min_pair_dist")) ||
           FAIL(error, "%s was made by a release that ignored min_pair_dist; make the parts again",
                command->path);
}

// An input that is given to a merge is only checked.
static bool read_input(PrepareRun *command, const ReaderOptions *files, Error *error) {
    Parts *parts = command->parts;
    return (!parts->merging || parts_open(parts, files, error)) &&
           (!command->path ||
            (cli_protect_input(command->path, error) &&
             training_input_read(command->path, &command->arena, &command->input, error))) &&
           (!parts_keep_state(parts) || start_parts(command, error)) &&
           (!parts->merging || adopt_input_of_parts(command, error));
}

static bool protect_systems(PrepareRun *command, const Node *section, Error *error) {
    TrainingSystems systems = {0};
    bool ok = !section || training_systems_read(section, &command->arena, &systems, error);
    for (int i = 0; ok && i < systems.inputs.count; i++)
        ok = cli_protect_input(systems.inputs.paths[i], error);
    return ok;
}

static bool protect_data(PrepareRun *command, Error *error) {
    for (int i = 0; i < command->input.task_count; i++) {
        const TrainingTask *task = &command->input.tasks[i];
        const Node *table = node_get(task->model, "use_srtab");
        if (!protect_systems(command, task->training, error) ||
            !protect_systems(command, task->validation, error) ||
            (table && !cli_protect_input(table->text, error)))
            return FAIL_IN(error, "%s", command->path);
    }
    return true;
}

// Before the reading, so that the parts keep these for their merge.
static void warn_of_options(const TrainingInput *input) {
    if (data_options_select() || data_options.skip_bad)
        cli_warn("DeePMD-kit will still train on what --include, --exclude, --exclude-from or "
                 "--skip-bad left out; dppack with the same options makes a pack without it");
    for (int i = 0; i < input->task_count; i++)
        if (data_options.min_distance > training_task_min_distance(&input->tasks[i]))
            cli_warn("DeePMD-kit will still train on the frames that --min-distance left out, "
                     "unless min_pair_dist is %g too",
                     data_options.min_distance);
}

// Where DeePMD-kit may do other than the user expects. `branch` starts a message.
static void warn_of_task(const TrainingTask *task, const Prepared *prepared, const char *branch) {
    bool lacks_types = false;
    for (int type = 0; type < prepared->model.types.count; type++)
        lacks_types |= prepared->neighbor_stat->type_atoms[type] == 0;
    if (prepared->training.unnamed && lacks_types)
        cli_warn("%s has no type_map.raw, so DeePMD-kit numbers its types as the input's type_map "
                 "does: type 0 is %s",
                 prepared->training.unnamed, prepared->model.type_names[0]);
    if (prepared->result.zero_weight_frames)
        cli_warn("%sframes of zero weight stay out of the bias (%" PRId64 " of them), but "
                 "DeePMD-kit's PyTorch backend will still train on them",
                 branch, prepared->result.zero_weight_frames);
    if (input_blocks_collide(prepared->blocks, prepared->block_count, prepared->model.types.count))
        cli_warn(
            "%sas with any stat_file, parts of the hybrid with the same cutoffs and sel get the "
            "first one's statistics, though their exclude_types or env_protection differ",
            branch);
    if (node_get(task->model, "use_srtab") &&
        node_get(node_get(task->model, "preset_out_bias"), "energy"))
        cli_warn("%sas in DeePMD-kit, preset_out_bias has no effect beside use_srtab", branch);
}

// The list of outliers is kept even where they stop the run, since the message points to it.
static bool check_fits(PrepareRun *command, const Prepared *all, Error *error) {
    for (int i = 0; i < command->input.task_count; i++) {
        const TrainingTask *task = &command->input.tasks[i];
        const char *branch =
            task->name ? arena_printf(&command->arena, error, "branch %s: ", task->name) : "";
        if (!branch)
            return false;
        if (!outliers_check_fit(&all[i].result, error))
            return output_commit(command->outliers, error) && prepare_blame(task, error);
        char text[sizeof error->message];
        if (outliers_warning(&all[i].result, text, sizeof text))
            cli_warn("%s%s", branch, text);
        warn_of_task(task, &all[i], branch);
    }
    return true;
}

static bool write_summary(const PrepareRun *command, const Prepared *all, Error *error) {
    int64_t frames = 0, atoms = 0;
    for (int i = 0; i < command->input.task_count; i++) {
        frames += all[i].neighbor_stat->frames;
        atoms += all[i].neighbor_stat->atoms;
    }
    return parts_write_summary(command->parts, frames, atoms, NULL, true, error);
}

static bool write_result(PrepareRun *command, const Prepared *all, Error *error) {
    FILE *ready = command->ready->stream;
    if (!check_fits(command, all, error))
        return false;
    for (int i = 0; i < command->input.task_count; i++)
        if (!stat_file_write(&all[i], command->stat_files[i], error))
            return false;
    if (ready && !write_ready(command, ready, error))
        return false;
    const bool with_text = ready != stdout && command->outliers->stream != stdout;
    for (int i = 0; with_text && i < command->input.task_count; i++)
        prepared_write_text(&command->input.tasks[i], &all[i], cli.verbose, stdout);
    return true;
}

static bool run(PrepareRun *command, const ReaderOptions *files, Error *error) {
    Parts *parts = command->parts;
    if (!cli_start_budget(error) ||
        !(command->ready = cli_open_output(command->ready_name, OUTPUT_TRAINING_INPUT, error)) ||
        !(command->outliers = cli_open_output(command->outliers_name, OUTPUT_RESULT, error)) ||
        !read_input(command, files, error) || !protect_data(command, error) ||
        (!parts->save && !open_stat_files(command, error)))
        return false;
    const PrepareSpec spec = {.source = {.data = data_options_for_reader((Words){0}),
                                         .journal = parts->journal,
                                         .progress = progress_bar_start(cli.program, cli.quiet)},
                              .outliers = !command->no_outliers,
                              .outlier_list = command->outliers->stream};
    const bool is_ready_file = command->ready->stream && command->ready->stream != stdout;
    Prepared *all = prepare_start(&command->input, &spec.source, &command->arena, error);
    if (all)
        warn_of_options(&command->input);
    if (!all || !prepare_run(&command->input, &spec, all, &command->arena, error))
        return parts->merging ? false : FAIL_IN(error, "%s", command->path);
    progress_bar_clear();
    if (!parts_finish(parts, error) ||
        !(parts->save ? write_summary(command, all, error) : write_result(command, all, error)) ||
        !cli_commit_outputs(error))
        return false;
    if (is_ready_file)
        say_what_comes_next(command);
    cli_say("done in %s", cli_cost());
    return true;
}

static bool ends_in(const char *name, const char *ending) {
    const char *dot = name ? strrchr(name, '.') : NULL;
    return dot && strcmp(dot, ending) == 0;
}

// Among the parts of a merge, the input may stand where a model would.
static int take_input(PrepareRun *command, char **words, int count) {
    int left = 0;
    for (int i = 0; i < count; i++) {
        bool is_input = !command->parts->merging ||
                        ((ends_in(words[i], ".json") || ends_in(words[i], ".yaml") ||
                          ends_in(words[i], ".yml")) &&
                         !state_file_probe(words[i]));
        if (is_input && !command->path)
            command->path = words[i];
        else
            words[left++] = words[i];
    }
    return left;
}

static PrepareRun prepare = {.arena.budget = &cli.budget};

static Option OPTIONS[] = {
    {.name = "stat-file",
     .argument = "FILE",
     .help = "ends in .hdf5 or .h5; each branch of a multi-task input gets its own",
     .parse = option_text,
     .value = &prepare.stat_name,
     .commands = FOR_MERGE},
    {.name = "output",
     .letter = 'o',
     .argument = "FILE",
     .help = "write the input, as JSON, ready to run",
     .parse = option_text,
     .value = &prepare.ready_name},
    {.name = "outliers",
     .argument = "FILE",
     .help = "list the systems and frames that stand apart",
     .parse = option_text,
     .value = &prepare.outliers_name},
    {.name = "no-outliers",
     .help = "do not look for them, and write the statistics whatever they are",
     .parse = option_flag,
     .value = &prepare.no_outliers},
    {0}};

static int run_command(Words operands, Parts *parts) {
    prepare.parts = parts;
    if (prepare.no_outliers && prepare.outliers_name)
        cli_usage_error("--no-outliers does not go with --outliers");
    parts_leave_to_merge(parts, "--outliers", prepare.outliers_name);
    parts_leave_to_merge(parts, "--stat-file", prepare.stat_name);
    parts_leave_to_merge(parts, "-o", prepare.ready_name);
    const int left = operands.count = take_input(&prepare, operands.items, operands.count);
    if ((!parts->merging && (left || !prepare.path)) ||
        (!parts->save && !ends_in(prepare.stat_name, ".hdf5") &&
         !ends_in(prepare.stat_name, ".h5")))
        cli_usage_error("%s, and a --stat-file that ends in .hdf5 or .h5",
                        parts->merging ? "this merge takes the parts of prepare"
                                       : "prepare takes one training input");
    ReaderOptions files = data_options_for_reader(operands);
    Error error;
    bool ok = run(&prepare, &files, &error);
    parts_close(parts, ok);
    arena_free(&prepare.arena);
    return cli_finish(ok, &error);
}

const Command PREPARE_COMMAND = {
    .name = "prepare",
    .usage = "dpstats prepare input.json --stat-file stat.hdf5 [-o ready.json] [options]\n",
    .description =
        "Reads a DeePMD-kit training input, in JSON or YAML, and writes the statistics that\n"
        "DeePMD-kit would compute before it trains, from every frame.\n",
    .options = OPTIONS,
    .run = run_command};
