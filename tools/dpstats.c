#include "base/json.h"
#include "base/text.h"
#include "base/util.h"
#include "formats/checkpoint/model_file.h"
#include "stats/job.h"
#include "stats/result_text.h"
#include "tools/cli.h"
#include "tools/device.h"
#include "tools/progress_bar.h"

#include <string.h>
#include <unistd.h>

static const char HELP[] =
    "Usage: dpstats DATA... [MODEL] [options]\n"
    "\n"
    "Fits each atom type's energy bias and std on every frame of DATA, which are packs or folders\n"
    "of DeePMD systems. With a MODEL it fits what the model's energies lack; without one, the "
    "labels.\n"
    "\n"
    "      --mode change|set   fit label - prediction (default with a model), or the labels alone\n"
    "      --model-branch NAME the branch of a multi-task model\n"
    "      --preset TYPE=EV    pin a type's bias and fit the others around it; may be repeated\n"
    "      --rcond X           singular values below this share of the largest count as zero\n"
    "  -o, --output FILE       write the model with the new bias and std (.pt, .pth or .dp)\n"
    "      --json FILE         write the result as JSON; '-' puts it in place of the table\n"
    "      --energies FILE     write each frame's label and prediction as CSV\n"
    "      --device NAME       auto (default), cpu, cuda or cuda:N\n"
    "      --gpu-memory SIZE   cap on GPU memory\n";

enum {
    OPTION_MODE = OPTION_FIRST_FREE,
    OPTION_BRANCH,
    OPTION_PRESET,
    OPTION_RCOND,
    OPTION_JSON,
    OPTION_ENERGIES,
    OPTION_DEVICE,
    OPTION_GPU_MEMORY,
};

typedef struct {
    JobSpec job;
    const char *mode, *model, *branch, *output, *json, *energies;
    DeviceChoice device;
    ModelFile file;
    Model loaded;
    Backend backend;
    Preset presets[MAX_TYPES];
} Command;

static void parse_presets(Command *command, char *text) {
    for (char *rest = NULL, *item; (item = strtok_r(text, ",", &rest)); text = NULL) {
        Preset preset = {item + strspn(item, " "), 0};
        char *equals = strrchr(item, '=');
        if (!equals || !text_to_number(equals + 1, &preset.bias) ||
            command->job.preset_count == MAX_TYPES)
            cli_usage_error("--preset takes a type and its bias in eV, such as H=-13.6, not '%s'",
                            item);
        item[MIN((size_t)(equals - item), preset.type - item + strcspn(preset.type, " "))] = '\0';
        for (int i = 0; i < command->job.preset_count; i++)
            if (strcmp(command->presets[i].type, preset.type) == 0)
                cli_usage_error("--preset names %s twice", preset.type);
        command->presets[command->job.preset_count++] = preset;
    }
}

static void parse_options(Command *command, int argc, char **argv) {
    static const struct option OPTIONS[] = {
        {"mode", required_argument, NULL, OPTION_MODE},
        {"model-branch", required_argument, NULL, OPTION_BRANCH},
        {"output", required_argument, NULL, 'o'},
        {"preset", required_argument, NULL, OPTION_PRESET},
        {"rcond", required_argument, NULL, OPTION_RCOND},
        {"json", required_argument, NULL, OPTION_JSON},
        {"energies", required_argument, NULL, OPTION_ENERGIES},
        {"device", required_argument, NULL, OPTION_DEVICE},
        {"gpu-memory", required_argument, NULL, OPTION_GPU_MEMORY},
        COMMON_OPTIONS};
    for (int option; (option = cli_next_option(argc, argv, "o:" COMMON_LETTERS, OPTIONS)) != -1;)
        switch (option) {
        case 'o': command->output = optarg; break;
        case OPTION_MODE: command->mode = optarg; break;
        case OPTION_BRANCH: command->branch = optarg; break;
        case OPTION_PRESET: parse_presets(command, optarg); break;
        case OPTION_JSON: command->json = optarg; break;
        case OPTION_ENERGIES: command->energies = optarg; break;
        case OPTION_DEVICE: device_parse(&command->device, optarg); break;
        case OPTION_GPU_MEMORY:
            command->device.gpu_memory = cli_parse_size("--gpu-memory", optarg);
            break;
        default:
            if (!text_to_number(optarg, &command->job.rcond) || command->job.rcond <= 0 ||
                command->job.rcond >= 1)
                cli_usage_error("--rcond takes a number between 0 and 1, not '%s'", optarg);
        }
}

// The model is known by its content, wherever it stands among the arguments.
static void sort_arguments(Command *command, char **words, int count) {
    int inputs = 0;
    for (int i = 0; i < count; i++)
        if (!model_file_is_meant(words[i]))
            words[inputs++] = words[i];
        else if (command->model)
            cli_usage_error("%s and %s are both models; name one", command->model, words[i]);
        else
            command->model = words[i];
    if (inputs == 0)
        cli_usage_error("name at least one pack or folder of systems");
    command->job.stream.data = cli_reader_options(words, inputs);
}

static bool choose_mode(Command *command, Error *error) {
    const ReaderOptions *data = &command->job.stream.data;
    const char *mode = command->mode ? command->mode : command->model ? "change" : "set";
    bool change = strcmp(mode, "change") == 0 || strcmp(mode, "change-by-statistic") == 0;
    if (!change && strcmp(mode, "set") != 0 && strcmp(mode, "set-by-statistic") != 0)
        cli_usage_error("--mode takes change or set, not '%s'", mode);
    command->job.stream.mode = change ? MODE_CHANGE : MODE_SET;
    for (int i = 0; i < data->input_count; i++) // it may be the model, misspelt
        if (access(data->inputs[i], R_OK) != 0)
            return FAIL(error, "%s: %m", data->inputs[i]);
    if (!command->model && (change || command->branch || command->output))
        cli_usage_error("%s needs a model", change            ? "--mode change"
                                            : command->output ? "-o"
                                                              : "--model-branch");
    return true;
}

static bool open_model(Command *command, Error *error) {
    JobSpec *job = &command->job;
    ModelFile *file = &command->file;
    Model *model = &command->loaded;
    if (!model_file_open(file, command->model, command->branch, &cli.budget, error))
        return false;
    if (!model_read(model, file->settings, file->tensors, &file->arena, error))
        return FAIL_IN(error, "%s", command->model);
    if (command->output && !model->predicts_energy)
        return FAIL(error, "%s predicts no energy, so -o has nowhere to write its bias",
                    command->model);
    if (command->output && !model_file_check_writable(file, error))
        return false;
    if (model->has_rcond && isnan(job->rcond))
        cli_say("like DeePMD-kit's PyTorch backend, the fit does not use the model's rcond; "
                "--rcond sets one");
    job->model = model;
    job->model_name = command->model;
    if (job->stream.mode == MODE_SET && !command->energies)
        return true;
    job->backend = &command->backend;
    return device_open(&command->device, job->backend, error);
}

static bool write_model(const ModelFile *file, const Result *result, Output *output, Error *error) {
    double bias[MAX_TYPES], std[MAX_TYPES];
    for (int i = 0; i < result->type_count; i++) {
        bias[i] = result->types[i].bias;
        std[i] = result->types[i].std;
    }
    return model_file_write(file, bias, std, result->type_count, output, error);
}

static bool run(Command *command, Arena *arena, Error *error) {
    Result result;
    if (!choose_mode(command, error) || !cli_start_budget(error))
        return false;
    Output *json = cli_open_output(command->json, error);
    Output *energies = json ? cli_open_output(command->energies, error) : NULL;
    Output *model = energies ? cli_open_output(command->output, error) : NULL;
    if (!model || (command->model && !open_model(command, error)))
        return false;
    command->job.presets = command->presets;
    command->job.stream.energies = energies->stream;
    command->job.stream.progress = progress_bar_start(cli.program, cli.quiet);
    if (!job_run(&command->job, arena, &result, error) ||
        (model->stream && !write_model(&command->file, &result, model, error)))
        return false;

    progress_bar_clear();
    if (json->stream != stdout && energies->stream != stdout)
        result_write_table(&result, cli.verbose, stdout);
    if ((json->stream && !json_write(result_json(&result), json->stream, error)) ||
        !cli_commit_outputs(error))
        return false;
    if (cli.verbose && command->job.backend)
        cli_say("the network took %.4g multiply-adds", result.multiply_adds);
    cli_say("done in %s", cli_cost());
    return true;
}

int main(int argc, char **argv) {
    cli_start("dpstats", HELP);
    Command command = {.job.rcond = NAN, .device.level = cpu_best_level()};
    parse_options(&command, argc, argv);
    sort_arguments(&command, argv + optind, argc - optind);
    Error error;
    Arena arena = {.budget = &cli.budget};
    bool ok = run(&command, &arena, &error);
    model_file_close(&command.file);
    arena_free(&arena);
    return cli_finish(ok, &error);
}
