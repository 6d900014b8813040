#include "stats/prepare/prepare.h"
#include "base/trees/json_tree.h"
#include "stats/bias/outliers/outliers.h"
#include "stats/prepare/input_record.h"
#include "stats/prepare/stat_file.h"
#include "tools/dpstats/commands.h"

#include <inttypes.h>
#include <string.h>

static struct {
    const char *path, *stat_name, *ready_name, *outliers_name;
    bool no_outliers;
} given;

static struct {
    Output *ready, *outliers;
    bool ready_is_stdout;
    Output **stat_files; // of each task
    TrainingInput input;
    Prepared *tasks;
} job;

static Node *text_node(CommandRun *run, const char *text, Error *error) {
    return node_text(&run->arena, text, strlen(text), error);
}

static bool open_stat_files(CommandRun *run, Error *error) {
    const char *ending = strrchr(given.stat_name, '.');
    job.stat_files = ARENA_ARRAY(&run->arena, Output *, job.input.task_count, error);
    for (int i = 0; job.stat_files && i < job.input.task_count; i++) {
        const TrainingTask *task = &job.input.tasks[i];
        if (task->name && strchr(task->name, '/'))
            return FAIL(error, "%s: the branch %s cannot be part of a file's name", given.path,
                        task->name);
        const char *name = arena_printf(
            &cli.arena, error, "%.*s%s%s%s", (int)(ending - given.stat_name), given.stat_name,
            task->name ? "." : "", task->name ? task->name : "", ending);
        if (!name || !(job.stat_files[i] = cli_open_output(name, OUTPUT_STATISTICS, error)) ||
            !node_set(&run->arena, task->data, "stat_file", text_node(run, name, error), error) ||
            !node_set(&run->arena, task->data, "stat_file_mode", text_node(run, "read", error),
                      error))
            return false;
    }
    return job.stat_files != NULL;
}

static bool write_ready(CommandRun *run, FILE *out, Error *error) {
    if (!run->parts.merging && !training_systems_list_shards(&job.input, &run->arena, error))
        return FAIL_IN(error, "%s", given.path);
    json_tree_write(job.input.root, out);
    return true;
}

static bool say_what_comes_next(CommandRun *run, Error *error) {
    (void)run, (void)error;
    if (!given.ready_name || job.ready_is_stdout)
        return true;
    char folder[PATH_MAX], name[PATH_MAX + 2];
    bool plugin = job.input.needs_zstd && cli_plugin_folder(folder);
    // DeePMD-kit would take a leading dash for an option.
    snprintf(name, sizeof name, "%s%s", *given.ready_name == '-' ? "./" : "", given.ready_name);
    cli_say("next: %s%s%sdp --pt train %s --skip-neighbor-stat", plugin ? "HDF5_PLUGIN_PATH=" : "",
            plugin ? cli_quoted(folder) : "", plugin ? " " : "", cli_quoted(name));
    return true;
}

static bool has_min_pair_dist(const TrainingInput *input) {
    for (int i = 0; i < input->task_count; i++)
        if (training_task_min_distance(&input->tasks[i]) > 0)
            return true;
    return false;
}

// The option min_pair_dist tells these states from those of the first release, which ignored it.
static bool describe(CommandRun *run, json_t **options, json_t **details, Error *error) {
    uint64_t hash = 0;
    *details = json_null();
    if (given.path && (!input_record_hash(&job.input, &hash, error) ||
                       (run->parts.save && !(*details = input_record_new(&job.input, given.path,
                                                                         &run->arena, error)))))
        return FAIL_IN(error, "%s", given.path);
    *options =
        json_pack("{so so*}", "training input", given.path ? parts_hash_json(hash) : json_null(),
                  "min_pair_dist", has_min_pair_dist(&job.input) ? json_true() : NULL);
    return true;
}

// An input that is given to a merge has only been checked.
static bool adopt_input_of_parts(CommandRun *run, Error *error) {
    given.path = run->parts.first_part;
    if (!input_record_read(parts_details(&run->parts), given.path, &run->arena, &job.input, error))
        return false;
    return !has_min_pair_dist(&job.input) ||
           json_is_true(parts_option(&run->parts, "min_pair_dist")) ||
           FAIL(error, "%s was made by a release that ignored min_pair_dist; make the parts again",
                given.path);
}

static bool open_files(CommandRun *run, Error *error) {
    return (job.ready = run_open_output(run, given.ready_name, OUTPUT_TRAINING_INPUT, error)) &&
           (job.outliers = run_open_output(run, given.outliers_name, OUTPUT_RESULT, error)) &&
           (!given.path || (cli_protect_input(given.path, error) &&
                            training_input_read(given.path, &run->arena, &job.input, error)));
}

static bool protect_systems(CommandRun *run, const Node *section, Error *error) {
    TrainingSystems systems = {0};
    bool ok = !section || training_systems_read(section, &run->arena, &systems, error);
    for (int i = 0; ok && i < systems.inputs.count; i++)
        ok = cli_protect_input(systems.inputs.paths[i], error);
    return ok;
}

static bool protect_data(CommandRun *run, Error *error) {
    for (int i = 0; i < job.input.task_count; i++) {
        const TrainingTask *task = &job.input.tasks[i];
        const Node *table = node_get(task->model, "use_srtab");
        if (!protect_systems(run, task->training, error) ||
            !protect_systems(run, task->validation, error) ||
            (table && !cli_protect_input(table->text, error)))
            return FAIL_IN(error, "%s", given.path);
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
        lacks_types |= prepared->neighbors->type_atoms[type] == 0;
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
static bool check_fits(CommandRun *run, const Prepared *all, Error *error) {
    for (int i = 0; i < job.input.task_count; i++) {
        const TrainingTask *task = &job.input.tasks[i];
        const char *branch =
            task->name ? arena_printf(&run->arena, error, "branch %s: ", task->name) : "";
        if (!branch)
            return false;
        if (!outliers_check_fit(&all[i].result, error))
            return output_commit(job.outliers, error) && prepare_prefix_error(task, error);
        char text[sizeof error->message];
        if (outliers_warning(&all[i].result, text, sizeof text))
            cli_warn("%s%s", branch, text);
        warn_of_task(task, &all[i], branch);
    }
    return true;
}

static bool compute(CommandRun *run, Error *error) {
    const Parts *parts = &run->parts;
    if ((parts->merging && !adopt_input_of_parts(run, error)) || !protect_data(run, error) ||
        (!parts->save && !run->is_plan && !open_stat_files(run, error)))
        return false;
    run->engine_spec.data = data_options_for_reader((Words){0}); // a merge has changed them
    const PrepareSpec spec = {.outliers = !given.no_outliers, .outlier_list = job.outliers->stream};
    job.tasks = prepare_start(&job.input, &run->engine_spec, &run->arena, error);
    if (job.tasks)
        warn_of_options(&job.input);
    if (!job.tasks ||
        !prepare_run(&job.input, &spec, &run->engine_spec, job.tasks, &run->arena, error))
        return parts->merging ? false : FAIL_IN(error, "%s", given.path);
    if (run->is_plan)
        plan_add_step(run->engine_spec.plan, &cli.budget, STAT_FILE_BYTES);
    for (int i = 0; i < job.input.task_count; i++) {
        run->frames += job.tasks[i].neighbors->frames;
        run->atoms += job.tasks[i].neighbors->atoms;
    }
    return true;
}

static bool write_result(CommandRun *run, Error *error) {
    if (!check_fits(run, job.tasks, error))
        return false;
    for (int i = 0; i < job.input.task_count; i++)
        if (!stat_file_write(&job.tasks[i], job.stat_files[i], error))
            return false;
    job.ready_is_stdout = job.ready->stream == stdout;
    if (job.ready->stream && !write_ready(run, job.ready->stream, error))
        return false;
    for (int i = 0; run->prints_text && i < job.input.task_count; i++)
        prepared_write_text(&job.input.tasks[i], &job.tasks[i], cli.verbose, stdout);
    return true;
}

static bool ends_in(const char *name, const char *ending) {
    const char *dot = name ? strrchr(name, '.') : NULL;
    return dot && strcmp(dot, ending) == 0;
}

// Among the parts of a merge, the input may stand where a model would.
static int take_input(CommandRun *run, char **words, int count) {
    int left = 0;
    for (int i = 0; i < count; i++) {
        bool is_input =
            !run->parts.merging || ((ends_in(words[i], ".json") || ends_in(words[i], ".yaml") ||
                                     ends_in(words[i], ".yml")) &&
                                    !state_file_probe(words[i]));
        if (is_input && !given.path)
            given.path = words[i];
        else
            words[left++] = words[i];
    }
    return left;
}

static Option OPTIONS[] = {
    {.name = "stat-file",
     .argument = "FILE",
     .help = "ends in .hdf5 or .h5; each branch of a multi-task input gets its own",
     .parse = option_text,
     .value = &given.stat_name,
     .commands = FOR_MERGE},
    {.name = "output",
     .letter = 'o',
     .argument = "FILE",
     .help = "write the input, as JSON, ready to run",
     .parse = option_text,
     .value = &given.ready_name},
    {.name = "outliers",
     .argument = "FILE",
     .help = "list the systems and frames that stand apart",
     .parse = option_text,
     .value = &given.outliers_name},
    {.name = "no-outliers",
     .help = "do not look for them, and write the statistics whatever they are",
     .parse = option_flag,
     .value = &given.no_outliers},
    {0}};

static bool take_operands(CommandRun *run, Words operands, Error *error) {
    (void)error;
    const Parts *parts = &run->parts;
    if (given.no_outliers && given.outliers_name)
        cli_usage_error("--no-outliers does not go with --outliers");
    parts_leave_to_merge(parts, "--outliers", given.outliers_name);
    parts_leave_to_merge(parts, "--stat-file", given.stat_name);
    parts_leave_to_merge(parts, "-o", given.ready_name);
    const int left = operands.count = take_input(run, operands.items, operands.count);
    if ((!parts->merging && (left || !given.path)) ||
        (!parts->save && !run->is_plan && !ends_in(given.stat_name, ".hdf5") &&
         !ends_in(given.stat_name, ".h5")))
        cli_usage_error("%s, and a --stat-file that ends in .hdf5 or .h5",
                        parts->merging ? "this merge takes the parts of prepare"
                                       : "prepare takes one training input");
    run->engine_spec.data = data_options_for_reader(operands);
    return true;
}

const Command PREPARE_COMMAND = {
    .name = "prepare",
    .usage = "dpstats prepare input.json --stat-file stat.hdf5 [-o ready.json] [options]\n",
    .description =
        "Reads a DeePMD-kit training input, in JSON or YAML, and writes the statistics that\n"
        "DeePMD-kit would compute before it trains, from every frame.\n",
    .options = OPTIONS,
    .steps = {.take_operands = take_operands,
              .open = open_files,
              .describe = describe,
              .compute = compute,
              .write = write_result,
              .conclude = say_what_comes_next}};
