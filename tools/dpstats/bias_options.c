#include "tools/dpstats/bias_options.h"

#include "base/text.h"
#include "base/util.h"
#include "formats/model/model_file.h"

#include <string.h>
#include <unistd.h>

static BiasOptions given = {
    .spec = {.atomic_labels = true, .presets = given.presets, .rcond = NAN}};
static bool no_outliers;

static void parse_presets(const Option *option, char *text) {
    BiasOptions *options = option->value;
    for (char *rest = NULL, *item; (item = strtok_r(text, ",", &rest)); text = NULL) {
        Preset preset = {item + strspn(item, " "), 0};
        char *equals = strrchr(item, '=');
        if (!equals || !text_to_number(equals + 1, &preset.bias) ||
            options->spec.preset_count == MAX_TYPES)
            option_refuse(option, item, "a type and its bias in eV, such as H=-13.6");
        item[MIN((size_t)(equals - item), preset.type - item + strcspn(preset.type, " "))] = '\0';
        for (int i = 0; i < options->spec.preset_count; i++)
            if (strcmp(options->presets[i].type, preset.type) == 0)
                cli_usage_error("--preset names %s twice", preset.type);
        options->presets[options->spec.preset_count++] = preset;
    }
}

Option BIAS_OPTIONS[] = {
    {.name = "mode",
     .argument = "change|set",
     .help = "fit label - prediction (default with a model), or the labels alone",
     .parse = option_text,
     .value = &given.mode},
    {.name = "model-branch",
     .argument = "NAME",
     .help = "the branch of a multi-task model",
     .parse = option_text,
     .value = &given.branch},
    {.name = "preset",
     .argument = "TYPE=EV",
     .help = "pin a type's bias and fit the others around it; may be repeated",
     .parse = parse_presets,
     .value = &given,
     .commands = FOR_MERGE},
    {.name = "rcond",
     .argument = "X",
     .help = "singular values below this share of the largest count as zero",
     .parse = option_fraction,
     .value = &given.spec.rcond,
     .commands = FOR_MERGE},
    {.name = "frames",
     .letter = 'n',
     .argument = "N",
     .help = "use only N frames of each system",
     .parse = option_integer,
     .value = &given.sample_frames,
     .least = 1,
     .most = INT64_MAX},
    {.name = "seed",
     .argument = "N",
     .help = "chooses those frames (default: 0)",
     .parse = option_integer,
     .value = &given.seed,
     .most = INT64_MAX},
    {.name = "forces",
     .help = "also give each type's force RMS",
     .parse = option_flag,
     .value = &given.spec.forces},
    {.name = "output",
     .letter = 'o',
     .argument = "FILE",
     .help = "write the model with the new bias and std (.pt, .pth or .dp)",
     .parse = option_text,
     .value = &given.output,
     .commands = FOR_MERGE},
    {.name = "single-task",
     .help = "with -o: write the chosen branch alone",
     .parse = option_flag,
     .value = &given.single_task,
     .commands = FOR_MERGE},
    {.name = "json",
     .argument = "FILE",
     .help = "write the result as JSON; '-' puts it in place of the table",
     .parse = option_text,
     .value = &given.json,
     .commands = FOR_MERGE},
    {.name = "energies",
     .argument = "FILE",
     .help = "write each frame's label and prediction as CSV",
     .parse = option_text,
     .value = &given.energies,
     .commands = FOR_MERGE},
    {.name = "report",
     .argument = "FILE",
     .help = "write the result as an HTML page",
     .parse = option_text,
     .value = &given.report,
     .commands = FOR_MERGE},
    {.name = "outliers",
     .argument = "FILE",
     .help = "list the systems and frames that stand apart, for --exclude-from",
     .parse = option_text,
     .value = &given.outliers,
     .commands = FOR_MERGE},
    {.name = "no-outliers",
     .help = "do not look for them, and let -o write whatever was fitted",
     .parse = option_flag,
     .value = &no_outliers,
     .commands = FOR_MERGE},
    {.name = "device",
     .argument = "NAME",
     .help = "auto (default), cpu, cuda or cuda:N",
     .parse = device_parse,
     .value = &given.device},
    {.name = "gpu-memory",
     .argument = "SIZE",
     .help = "cap on GPU memory",
     .parse = option_size,
     .value = &given.device.gpu_memory},
    {0}};

// The model is known by its content, wherever it stands among the arguments.
static int take_model(BiasOptions *options, char **words, int count) {
    int inputs = 0;
    for (int i = 0; i < count; i++)
        if (!model_file_probe(words[i]) || state_file_probe(words[i]))
            words[inputs++] = words[i];
        else if (options->model)
            cli_usage_error("%s and %s are both models; name one", options->model, words[i]);
        else
            options->model = words[i];
    return inputs;
}

static void check_outputs(const BiasOptions *options, const Parts *parts) {
    if (options->single_task && !options->output)
        cli_usage_error("--single-task needs -o");
    if (!options->spec.outliers && (options->outliers || options->report))
        cli_usage_error("--no-outliers does not go with --outliers or --report");
    parts_leave_to_merge(parts, "-o", options->output);
    parts_leave_to_merge(parts, "--report", options->report);
    parts_leave_to_merge(parts, "--outliers", options->outliers);
}

BiasOptions *bias_options_finish(CommandRun *run, Words operands, Error *error) {
    BiasOptions *options = &given;
    const Parts *parts = &run->parts;
    options->has_seed = options_find(BIAS_OPTIONS, "seed")->given;
    options->spec.outliers = !no_outliers;
    operands.count = take_model(options, operands.items, operands.count);
    run->engine_spec.data = data_options_for_reader(operands);
    if (run->engine_spec.data.input_count == 0 && !parts->merging)
        cli_usage_error("name at least one pack or folder of systems");
    const char *mode = options->mode ? options->mode : options->model ? "change" : "set";
    bool change = strcmp(mode, "change") == 0 || strcmp(mode, "change-by-statistic") == 0;
    if (!change && strcmp(mode, "set") != 0 && strcmp(mode, "set-by-statistic") != 0)
        cli_usage_error("--mode takes change or set, not '%s'", mode);
    check_outputs(options, parts);
    options->spec.mode = change ? MODE_CHANGE : MODE_SET;
    options->spec.plots = options->report != NULL;
    change &= !parts->merging; // the parts hold the predictions
    if (options->model || !(change || options->branch || options->output))
        return options;
    for (int i = 0; i < operands.count; i++) // it may be the model, misspelt
        if (!strchr(operands.items[i], '#') && access(operands.items[i], R_OK) != 0) {
            error_set(error, "%s: %m", operands.items[i]);
            return NULL;
        }
    cli_usage_error("%s needs a model", change            ? "--mode change"
                                        : options->output ? "-o"
                                                          : "--model-branch");
}
