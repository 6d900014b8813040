// The main job.
#include "base/trees/json.h"
#include "base/util.h"
#include "formats/model/model_file.h"
#include "formats/model/torch/single_task.h"
#include "stats/bias/outliers/outliers.h"
#include "stats/bias/report.h"
#include "stats/bias/result_text.h"
#include "tools/cli/progress_bar.h"
#include "tools/dpstats/bias_parts.h"
#include "tools/dpstats/commands.h"

#include <inttypes.h>

enum { MOST_LISTED_INPUTS = 100 };

typedef struct {
    BiasOptions *options;
    Arena arena;
    ModelFile file;
    Model model;
    Backend backend;
    Output *json, *energies, *outliers, *report, *output;
    json_t *run;
} BiasRun;

static Output *open_result(const char *name, Error *error) {
    return cli_open_output(name, OUTPUT_RESULT, error);
}

static bool open_outputs(BiasRun *command, Error *error) {
    const BiasOptions *options = command->options;
    const bool plan = options->plan;
    return (!options->model || cli_protect_input(options->model, error)) &&
           (command->json = open_result(options->json, error)) &&
           (command->energies = open_result(plan ? NULL : options->energies, error)) &&
           (command->outliers = open_result(plan ? NULL : options->outliers, error)) &&
           (command->report = open_result(plan ? NULL : options->report, error)) &&
           (command->output = cli_open_output(plan ? NULL : options->output, OUTPUT_MODEL, error));
}

static bool open_model(BiasRun *command, Error *error) {
    const BiasOptions *options = command->options;
    BiasSpec *job = &command->options->job;
    ModelFile *file = &command->file;
    if (!model_file_open(file, options->model, options->branch, &cli.budget, error))
        return false;
    if (!model_read(&command->model, file->settings, file->tensors, file->conventions, &file->arena,
                    error))
        return FAIL_IN(error, "%s", options->model);
    if (options->output && !command->model.predicts_energy)
        return FAIL(error, "%s predicts no energy, so -o has nowhere to write its bias",
                    options->model);
    if ((options->output && !model_file_check_writable(file, error)) ||
        (options->single_task && !single_task_check(file, error)))
        return false;
    if (command->model.has_rcond && isnan(job->rcond) && !options->parts->save)
        cli_warn("like DeePMD-kit's PyTorch backend, the fit does not use the model's rcond; "
                 "--rcond sets one");
    job->model = &command->model;
    job->model_name = options->model;
    if (options->parts->merging || (job->fold.mode == MODE_SET && !options->energies))
        return true;
    job->backend = &command->backend;
    return device_open(&options->device, options->plan, &command->backend, error);
}

// Which data, model and options make the result.
static bool describe_run(BiasRun *command, Error *error) {
    const BiasOptions *options = command->options;
    const BiasSpec *job = &options->job;
    const ReaderOptions *data = &job->fold.source.data;
    uint64_t hash = 0;
    if (options->model && !model_file_hash(&command->file, &hash, error))
        return false;
    json_t *inputs = json_array(), *presets = json_array();
    for (int i = 0; i < MIN(data->input_count, MOST_LISTED_INPUTS); i++)
        inputs = json_appended(inputs, json_text(data->inputs[i]));
    for (const Preset *each = job->presets; each < job->presets + job->preset_count; each++)
        presets = json_appended(
            presets, json_pack("{so sf}", "name", json_text(each->type), "bias", each->bias));
    command->run = json_pack(
        "{ss sO so si so so so so so sI sI}", "program", "dpstats " PROJECT_VERSION, "arguments",
        command_arguments(), "inputs", inputs, "input_count", data->input_count, "model",
        options->model ? json_text(options->model) : json_null(), "model_hash",
        options->model ? parts_hash_json(hash) : json_null(), "branch",
        command->file.branch ? json_text(command->file.branch) : json_null(), "presets", presets,
        "rcond", json_number_or_null(job->rcond), "frames_per_system",
        (json_int_t)job->sample_frames, "seed", (json_int_t)job->seed);
    return command->run || FAIL(error, "out of host memory");
}

static bool write_model(BiasRun *command, const Result *result, Error *error) {
    NewBias bias = {.types = result->type_count};
    const char *observed[MAX_TYPES];
    int count = 0;
    for (int i = 0; i < result->type_count; i++) {
        bias.bias[i] = result->types[i].bias;
        bias.std[i] = result->types[i].std;
        if (result->types[i].atoms)
            observed[count++] = result->types[i].name;
    }
    return command->options->single_task
               ? single_task_write(&command->file, &bias, observed, count, command->output->stream,
                                   error)
               : model_file_write(&command->file, &bias, command->output, error);
}

// A single-task --finetune would refit the bias on a sample; these two routes keep it.
static void say_what_comes_next(const BiasRun *command) {
    const BiasOptions *options = command->options;
    Error ignored;
    if (!options->output || !single_task_check(&command->file, &ignored))
        return;
    if (options->single_task || !command->file.branch)
        cli_say("next: dp --pt train input.json --init-model %s --use-pretrain-script "
                "--skip-neighbor-stat",
                cli_quoted(options->output));
    else
        cli_say("next, with a multi-task input whose one branch is %s and has no finetune_head: dp "
                "--pt train "
                "input.json --finetune %s --use-pretrain-script --skip-neighbor-stat",
                command->file.branch, cli_quoted(options->output));
}

// A refusal names the faults itself, so then the warning is only for the files.
static void warn_of_result(const BiasRun *command, const Result *result, bool refused) {
    char text[sizeof((Error *)NULL)->message];
    if (result->unlabelled_frames)
        cli_warn("%" PRId64 " frames have no energy, and are not in the fit",
                 result->unlabelled_frames);
    if ((!refused || command->json->stream || command->report->stream) &&
        outliers_warning(result, text, sizeof text))
        cli_warn("%s", text);
}

static bool write_result(BiasRun *command, Result *result, bool refused, Error *error) {
    const Parts *parts = command->options->parts;
    const bool with_text = command->json->stream != stdout && command->energies->stream != stdout &&
                           command->outliers->stream != stdout && command->report->stream != stdout;
    if (parts->save)
        return parts_write_summary(parts, result->frames, result->atoms, command->json->stream,
                                   with_text, error);
    if (parts->merging)
        result->device = bias_parts_device(command->options);
    warn_of_result(command, result, refused);
    if (with_text && !refused)
        result_write_table(result, cli.verbose, stdout);
    json_t *warnings = cli_warnings_json();
    if (command->report->stream)
        report_write(result, command->run, warnings, command->report->stream);
    json_decref(warnings);
    if (!command->json->stream)
        return true;
    json_t *json = result_json(result);
    json_object_set(json, "run", command->run);
    return json_write(cli_with_warnings(json), command->json->stream, error);
}

static bool run_job(BiasRun *command, Error *error) {
    BiasOptions *options = command->options;
    BiasSpec *job = &options->job;
    const bool has_state = parts_keep_state(options->parts);
    Result result;
    job->fold.energies = command->energies->stream;
    job->outlier_list = command->outliers->stream;
    if (((has_state || command->json->stream || command->report->stream) &&
         !describe_run(command, error)) ||
        (has_state && !bias_parts_start(options, command->run, error)) ||
        !bias_run(job, &command->arena, &result, error) || !parts_finish(options->parts, error))
        return false;
    // The other outputs are still written, since they show what to leave out.
    Error refusal;
    const bool refused = command->output->stream && !outliers_check_fit(&result, &refusal);
    if (refused)
        output_close(command->output);
    else if (command->output->stream && !write_model(command, &result, error))
        return false;
    progress_bar_clear();
    if (!write_result(command, &result, refused, error) || !cli_commit_outputs(error))
        return false;
    if (refused)
        return FAIL(error, "%s is not written: %s", options->output, refusal.message);
    if (cli.verbose && job->backend)
        cli_say("the network took %.4g multiply-adds and %.3f s, summed over threads",
                result.network_cost.multiply_adds, result.network_cost.seconds);
    say_what_comes_next(command);
    cli_say("done in %s", cli_cost());
    return true;
}

static json_t *plan_json(size_t least, size_t expected) {
    return json_pack("{sI sI}", "least_mib", (json_int_t)DIVIDE_UP(least, MIB), "expected_mib",
                     (json_int_t)DIVIDE_UP(expected, MIB));
}

static bool run_plan(BiasRun *command, Error *error) {
    Plan plan;
    if (!bias_plan(&command->options->job, &command->arena, &plan, error))
        return false;
    progress_bar_clear();
    bool on_gpu = plan.expected.device > 0;
    if (command->json->stream != stdout) {
        printf("%-12s %12s %12s\n", "memory (MiB)", "lowest cap", "would use");
        printf("%-12s %12zu %12zu\n", "host", DIVIDE_UP(plan.least.host, MIB),
               DIVIDE_UP(plan.expected.host, MIB));
        if (on_gpu)
            printf("%-12s %12zu %12zu\nCUDA's own memory is not counted.\n", "GPU",
                   DIVIDE_UP(plan.least.device, MIB), DIVIDE_UP(plan.expected.device, MIB));
        printf("Threads: %d\n", plan.threads);
    }
    return (!command->json->stream ||
            json_write(
                cli_with_warnings(json_pack(
                    "{si si so so}", "version", 1, "threads", plan.threads, "host",
                    plan_json(plan.least.host, plan.expected.host), "gpu",
                    on_gpu ? plan_json(plan.least.device, plan.expected.device) : json_null())),
                command->json->stream, error)) &&
           cli_commit_outputs(error);
}

static int run_command(Words operands, Parts *parts) {
    static BiasRun command = {.arena.budget = &cli.budget};
    Error error;
    BiasOptions *options = command.options = bias_options_finish(operands, parts, &error);
    if (!options)
        return cli_finish(false, &error);
    bool ok =
        cli_start_budget(&error) &&
        (!parts->merging || bias_parts_open(options, &command.model, &command.arena, &error)) &&
        open_outputs(&command, &error) && (!options->model || open_model(&command, &error));
    options->job.fold.source.progress = progress_bar_start(cli.program, cli.quiet);
    ok = ok && (options->plan ? run_plan(&command, &error) : run_job(&command, &error));
    parts_close(options->parts, ok);
    json_decref(command.run);
    model_file_close(&command.file);
    arena_free(&command.arena);
    return cli_finish(ok, &error);
}

const Command BIAS_COMMAND = {
    .name = "bias",
    .usage = "dpstats DATA... [MODEL] [options]\n",
    .description =
        "Fits each atom type's energy bias and std on every frame of DATA, which is anything that\n"
        "dppack reads. With a MODEL it fits what the model's energies lack; without one, the "
        "labels.\n"
        "The other commands have a --help of their own.\n",
    .options = BIAS_OPTIONS,
    .run = run_command};
