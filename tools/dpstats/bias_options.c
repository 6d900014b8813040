#include "tools/dpstats/bias_options.h"

#include "base/text.h"
#include "base/util.h"
#include "formats/checkpoint/model_file.h"

#include <string.h>
#include <unistd.h>

static const char HELP[] =
    "Usage: dpstats DATA... [MODEL] [options]\n"
    "       dpstats merge PART... [MODEL] [options]\n"
    "       dpstats neighbors DATA... --rcut 6\n"
    "       dpstats prepare input.json --stat-file FILE [-o ready.json]\n"
    "\n"
    "Fits each atom type's energy bias and std on every frame of DATA, which is anything that "
    "dppack\n"
    "reads. With a MODEL it fits what the model's energies lack; without one, the labels.\n"
    "The other commands have a --help of their own.\n"
    "\n"
    "      --mode change|set   fit label - prediction (default with a model), or the labels alone\n"
    "      --model-branch NAME the branch of a multi-task model\n"
    "      --preset TYPE=EV    pin a type's bias and fit the others around it; may be repeated\n"
    "      --rcond X           singular values below this share of the largest count as zero\n"
    "  -n, --frames N          use only N frames of each system, chosen by --seed N\n"
    "      --forces            also give each type's force RMS\n"
    "  -o, --output FILE       write the model with the new bias and std (.pt, .pth or "
    ".dp)\n" BIAS_OUTPUT_HELP "      --device NAME       auto (default), cpu, cuda or cuda:N\n"
    "      --gpu-memory SIZE   cap on GPU memory\n"
    "      --plan              say how much memory the job needs, and do not run it\n" PART_HELP;

enum {
    OPTION_MODE = OPTION_FIRST_OWN,
    OPTION_BRANCH,
    OPTION_PRESET,
    OPTION_RCOND,
    OPTION_SEED,
    OPTION_FORCES,
    OPTION_SINGLE_TASK,
    OPTION_JSON,
    OPTION_ENERGIES,
    OPTION_REPORT,
    OPTION_OUTLIERS,
    OPTION_NO_OUTLIERS,
    OPTION_DEVICE,
    OPTION_GPU_MEMORY,
    OPTION_PLAN,
};

static const struct option OPTIONS[] = {{"mode", required_argument, NULL, OPTION_MODE},
                                        {"model-branch", required_argument, NULL, OPTION_BRANCH},
                                        {"preset", required_argument, NULL, OPTION_PRESET},
                                        {"rcond", required_argument, NULL, OPTION_RCOND},
                                        {"frames", required_argument, NULL, 'n'},
                                        {"seed", required_argument, NULL, OPTION_SEED},
                                        {"forces", no_argument, NULL, OPTION_FORCES},
                                        {"output", required_argument, NULL, 'o'},
                                        {"single-task", no_argument, NULL, OPTION_SINGLE_TASK},
                                        {"json", required_argument, NULL, OPTION_JSON},
                                        {"energies", required_argument, NULL, OPTION_ENERGIES},
                                        {"report", required_argument, NULL, OPTION_REPORT},
                                        {"outliers", required_argument, NULL, OPTION_OUTLIERS},
                                        {"no-outliers", no_argument, NULL, OPTION_NO_OUTLIERS},
                                        {"device", required_argument, NULL, OPTION_DEVICE},
                                        {"gpu-memory", required_argument, NULL, OPTION_GPU_MEMORY},
                                        {"plan", no_argument, NULL, OPTION_PLAN},
                                        PART_OPTIONS,
                                        COMMON_OPTIONS};

static void parse_presets(BiasOptions *options, char *text) {
    for (char *rest = NULL, *item; (item = strtok_r(text, ",", &rest)); text = NULL) {
        Preset preset = {item + strspn(item, " "), 0};
        char *equals = strrchr(item, '=');
        if (!equals || !text_to_number(equals + 1, &preset.bias) ||
            options->job.preset_count == MAX_TYPES)
            cli_usage_error("--preset takes a type and its bias in eV, such as H=-13.6, not '%s'",
                            item);
        item[MIN((size_t)(equals - item), preset.type - item + strcspn(preset.type, " "))] = '\0';
        for (int i = 0; i < options->job.preset_count; i++)
            if (strcmp(options->presets[i].type, preset.type) == 0)
                cli_usage_error("--preset names %s twice", preset.type);
        options->presets[options->job.preset_count++] = preset;
    }
}

static int64_t parse_count(const char *option, const char *text, double least) {
    double value = 0;
    if (!text_to_number(text, &value) || value < least || value > 1e15 || value != floor(value))
        cli_usage_error("%s takes a whole number from %g, not '%s'", option, least, text);
    return (int64_t)value;
}

static void parse_options(BiasOptions *options, int argc, char **argv) {
    JobSpec *job = &options->job;
    for (int option; (option = parts_next_option(&options->parts, argc, argv, "n:o:" COMMON_LETTERS,
                                                 OPTIONS)) != -1;)
        switch (option) {
        case OPTION_MODE: options->mode = optarg; break;
        case OPTION_BRANCH: options->branch = optarg; break;
        case OPTION_PRESET: parse_presets(options, optarg); break;
        case 'n': job->sample_frames = parse_count("-n", optarg, 1); break;
        case OPTION_SEED:
            job->seed = parse_count("--seed", optarg, 0);
            options->has_seed = true;
            break;
        case OPTION_FORCES: job->fold.forces = true; break;
        case 'o': options->output = optarg; break;
        case OPTION_SINGLE_TASK: options->single_task = true; break;
        case OPTION_JSON: options->json = optarg; break;
        case OPTION_ENERGIES: options->energies = optarg; break;
        case OPTION_REPORT: options->report = optarg; break;
        case OPTION_OUTLIERS: options->outliers = optarg; break;
        case OPTION_NO_OUTLIERS: job->outliers = false; break;
        case OPTION_DEVICE: device_parse(&options->device, optarg); break;
        case OPTION_GPU_MEMORY:
            options->device.gpu_memory = cli_parse_size("--gpu-memory", optarg);
            break;
        case OPTION_PLAN: options->plan = true; break;
        default:
            if (!text_to_number(optarg, &job->rcond) || job->rcond <= 0 || job->rcond >= 1)
                cli_usage_error("--rcond takes a number between 0 and 1, not '%s'", optarg);
        }
}

// The model is known by its content, wherever it stands among the arguments.
static int take_model(BiasOptions *options, char **words, int count) {
    int inputs = 0;
    for (int i = 0; i < count; i++)
        if (!model_file_is_meant(words[i]) || state_file_is_meant(words[i]))
            words[inputs++] = words[i];
        else if (options->model)
            cli_usage_error("%s and %s are both models; name one", options->model, words[i]);
        else
            options->model = words[i];
    return inputs;
}

static void check_outputs(const BiasOptions *options) {
    const Parts *parts = &options->parts;
    if (options->single_task && !options->output)
        cli_usage_error("--single-task needs -o");
    if (!options->job.outliers && (options->outliers || options->report))
        cli_usage_error("--no-outliers does not go with --outliers or --report");
    if (parts->merging && options->plan)
        cli_usage_error("merge does not take --plan");
    parts_leave_to_merge(parts, "-o", options->output);
    parts_leave_to_merge(parts, "--report", options->report);
    parts_leave_to_merge(parts, "--outliers", options->outliers);
}

bool bias_options_parse(BiasOptions *options, int argc, char **argv, const char *merge_help,
                        Error *error) {
    cli_start("dpstats", merge_help ? merge_help : HELP);
    *options = (BiasOptions){.job = {.fold.atomic_labels = true,
                                     .presets = options->presets,
                                     .rcond = NAN,
                                     .outliers = true},
                             .device.level = cpu_best_level(),
                             .parts.merging = merge_help != NULL};
    parse_options(options, argc, argv);
    char **words = argv + optind;
    int count = take_model(options, words, argc - optind);
    options->job.fold.source.data = cli_reader_options(words, count);
    if (options->job.fold.source.data.input_count == 0 && !merge_help)
        cli_usage_error("name at least one pack or folder of systems");
    const char *mode = options->mode ? options->mode : options->model ? "change" : "set";
    bool change = strcmp(mode, "change") == 0 || strcmp(mode, "change-by-statistic") == 0;
    if (!change && strcmp(mode, "set") != 0 && strcmp(mode, "set-by-statistic") != 0)
        cli_usage_error("--mode takes change or set, not '%s'", mode);
    check_outputs(options);
    options->job.fold.mode = change ? MODE_CHANGE : MODE_SET;
    options->job.plots = options->report != NULL;
    change &= !merge_help; // the parts hold the predictions
    if (options->model || !(change || options->branch || options->output))
        return true;
    for (int i = 0; i < count; i++) // it may be the model, misspelt
        if (!strchr(words[i], '#') && access(words[i], R_OK) != 0)
            return FAIL(error, "%s: %m", words[i]);
    cli_usage_error("%s needs a model", change            ? "--mode change"
                                        : options->output ? "-o"
                                                          : "--model-branch");
}
