// The main job.
#include "base/trees/json.h"
#include "base/util.h"
#include "formats/model/model_file.h"
#include "formats/model/torch/single_task.h"
#include "stats/bias/outliers/outliers.h"
#include "stats/bias/report.h"
#include "stats/bias/result_text.h"
#include "tools/dpstats/bias_parts.h"
#include "tools/dpstats/commands.h"

#include <inttypes.h>

enum { MOST_LISTED_INPUTS = 100 };

static BiasOptions *options;

static struct {
    ModelFile file;
    Model model;
    Backend backend;
    Output *energies, *outliers, *report, *output;
    json_t *record; // which data, model and options make the result
    Result result;
    bool refused; // to write the model
    Error refusal;
} job;

static bool take_operands(CommandRun *run, Words operands, Error *error) {
    return (options = bias_options_finish(run, operands, error)) != NULL;
}

static bool open_outputs(CommandRun *run, Error *error) {
    return (!options->model || cli_protect_input(options->model, error)) &&
           run_open_json(run, options->json, error) &&
           (job.energies = run_open_output(run, options->energies, OUTPUT_RESULT, error)) &&
           (job.outliers = run_open_output(run, options->outliers, OUTPUT_RESULT, error)) &&
           (job.report = run_open_output(run, options->report, OUTPUT_RESULT, error)) &&
           (job.output = run_open_output(run, options->output, OUTPUT_MODEL, error));
}

static bool open_model(CommandRun *run, Error *error) {
    BiasSpec *spec = &options->spec;
    ModelFile *file = &job.file;
    if (!model_file_open(file, options->model, options->branch, &cli.budget, error))
        return false;
    if (!model_read(&job.model, file->settings, file->tensors, file->conventions, &file->arena,
                    error))
        return FAIL_IN(error, "%s", options->model);
    if (options->output && !job.model.predicts_energy)
        return FAIL(error, "%s predicts no energy, so -o has nowhere to write its bias",
                    options->model);
    if ((options->output && !model_file_check_writable(file, error)) ||
        (options->single_task && !single_task_check(file, error)))
        return false;
    if (job.model.has_rcond && isnan(spec->rcond) && !run->parts.save)
        cli_warn("like DeePMD-kit's PyTorch backend, the fit does not use the model's rcond; "
                 "--rcond sets one");
    spec->model = &job.model;
    spec->model_name = options->model;
    if (run->parts.merging || (spec->mode == MODE_SET && !options->energies))
        return true;
    run->engine_spec.backend = &job.backend;
    return device_open(&options->device, run->is_plan, &job.backend, error);
}

static bool record_run(const CommandRun *run, Error *error) {
    const BiasSpec *spec = &options->spec;
    const ReaderOptions *data = &run->engine_spec.data;
    uint64_t hash = 0;
    if (options->model && !model_file_hash(&job.file, &hash, error))
        return false;
    json_t *inputs = json_array(), *presets = json_array();
    for (int i = 0; i < MIN(data->input_count, MOST_LISTED_INPUTS); i++)
        inputs = json_appended(inputs, json_text(data->inputs[i]));
    for (const Preset *each = spec->presets; each < spec->presets + spec->preset_count; each++)
        presets = json_appended(
            presets, json_pack("{so sf}", "name", json_text(each->type), "bias", each->bias));
    job.record = json_pack("{ss sO so si so so so so so sI sI}", "program",
                           "dpstats " PROJECT_VERSION, "arguments", command_arguments(), "inputs",
                           inputs, "input_count", data->input_count, "model",
                           options->model ? json_text(options->model) : json_null(), "model_hash",
                           options->model ? parts_hash_json(hash) : json_null(), "branch",
                           job.file.branch ? json_text(job.file.branch) : json_null(), "presets",
                           presets, "rcond", json_number_or_null(spec->rcond), "frames_per_system",
                           (json_int_t)options->sample_frames, "seed", (json_int_t)options->seed);
    return job.record || FAIL_NO_MEMORY(error);
}

static bool write_model(const Result *result, Error *error) {
    NewBias bias = {.types = result->type_count};
    const char *observed[MAX_TYPES];
    int count = 0;
    for (int i = 0; i < result->type_count; i++) {
        bias.bias[i] = result->types[i].bias;
        bias.std[i] = result->types[i].std;
        if (result->types[i].atoms)
            observed[count++] = result->types[i].name;
    }
    return options->single_task
               ? single_task_write(&job.file, &bias, observed, count, job.output->stream, error)
               : model_file_write(&job.file, &bias, job.output, error);
}

// A single-task --finetune would refit the bias on a sample; these two routes keep it.
static void say_what_comes_next(void) {
    Error ignored;
    if (!options->output || !single_task_check(&job.file, &ignored))
        return;
    const char *backend = job.file.is_pt_expt ? "pt-expt" : "pt";
    if (options->single_task || !job.file.branch)
        cli_say("next: dp --%s train input.json --init-model %s --use-pretrain-script "
                "--skip-neighbor-stat",
                backend, cli_quoted(options->output));
    else
        cli_say("next, with a multi-task input whose one branch is %s and has no finetune_head: dp "
                "--%s train input.json --finetune %s --use-pretrain-script --skip-neighbor-stat",
                job.file.branch, backend, cli_quoted(options->output));
}

// A refusal names the faults itself, so then the warning is only for the files.
static void warn_of_result(const CommandRun *run, const Result *result, bool refused) {
    char text[sizeof((Error *)NULL)->message];
    if (result->unlabelled_frames)
        cli_warn("%" PRId64 " frames have no energy, and are not in the fit",
                 result->unlabelled_frames);
    if ((!refused || run->json || job.report->stream) &&
        outliers_warning(result, text, sizeof text))
        cli_warn("%s", text);
}

static bool open_files(CommandRun *run, Error *error) {
    const Parts *parts = &run->parts;
    if ((parts->merging && !bias_parts_adopt(options, parts, &job.model, &run->arena, error)) ||
        !open_outputs(run, error) || (options->model && !open_model(run, error)))
        return false;
    const bool needs_record = parts_keep_state(parts) || run->json || job.report->stream;
    return run->is_plan || !needs_record || record_run(run, error);
}

static bool describe(CommandRun *run, json_t **shared, json_t **details, Error *error) {
    (void)error;
    bias_parts_describe(options, run, job.record, shared, details);
    return true;
}

static bool compute(CommandRun *run, Error *error) {
    options->spec.energies = job.energies->stream;
    options->spec.outlier_list = job.outliers->stream;
    run->engine_spec.sample_frames = (int64_t)options->sample_frames;
    run->engine_spec.seed = options->seed;
    if ((run->parts.merging && !bias_parts_complete_record(&run->parts, job.record, error)) ||
        !bias_run(&options->spec, &run->engine_spec, &run->arena, &job.result, error))
        return false;
    run->frames = job.result.frames;
    run->atoms = job.result.atoms;
    return true;
}

// Where the model is refused, the other outputs are still written: they show what to leave out.
static bool write_result(CommandRun *run, Error *error) {
    Result *result = &job.result;
    job.refused = job.output->stream && !outliers_check_fit(result, &job.refusal);
    if (job.refused)
        output_close(job.output);
    else if (job.output->stream && !write_model(result, error))
        return false;
    if (run->parts.merging)
        result->device = bias_parts_device(&run->parts);
    warn_of_result(run, result, job.refused);
    if (run->prints_text && !job.refused)
        result_write_table(result, cli.verbose, stdout);
    json_t *warnings = cli_warnings_json();
    if (job.report->stream)
        report_write(result, job.record, warnings, job.report->stream);
    json_decref(warnings);
    if (!run->json)
        return true;
    json_t *json = result_json(result);
    json_object_set(json, "run", job.record);
    return json_write(cli_with_warnings(json), run->json, error);
}

static bool conclude(CommandRun *run, Error *error) {
    const NetworkCost *cost = &job.result.network_cost;
    if (job.refused)
        return FAIL(error, "%s is not written: %s", options->output, job.refusal.message);
    if (cli.verbose && run->engine_spec.backend)
        cli_say("the network took %.4g multiply-adds and %.3f s, summed over threads",
                cost->multiply_adds, cost->seconds);
    say_what_comes_next();
    return true;
}

static void close_files(void) {
    json_decref(job.record);
    model_file_close(&job.file);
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
    .steps = {.take_operands = take_operands,
              .open = open_files,
              .describe = describe,
              .compute = compute,
              .write = write_result,
              .conclude = conclude,
              .close = close_files}};
