#include "tools/dpstats/bias_parts.h"

#include "base/trees/json.h"
#include "base/util.h"
#include "stats/bias/result_text.h"

#include <math.h>
#include <string.h>

static json_t *model_json(const Model *model) {
    json_t *types = model ? json_array() : json_null();
    for (int i = 0; model && i < model->types.count; i++)
        types = json_appended(types, json_pack("{so so so sb}", "name",
                                               json_text(model->types.names[i].text), "bias",
                                               json_number_or_null(model->bias[i]), "preset",
                                               json_number_or_null(model->preset[i]), "excluded",
                                               model->excluded[i]));
    return types;
}

static json_t *detail(const Parts *parts, const char *key) {
    return json_object_get(parts_details(parts), key);
}

static double number_or_nan(const json_t *value) {
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static const char *name_of(const json_t *entry) {
    const char *name = json_string_value(json_object_get(entry, "name"));
    return name ? name : "";
}

static bool adopt_model(const json_t *types, Model *model, Arena *arena, Error *error) {
    const size_t count = MIN(json_array_size(types), MAX_TYPES);
    *model = (Model){.types.arena = arena,
                     .bias = ARENA_ARRAY(arena, double, count, error),
                     .preset = ARENA_ARRAY(arena, double, count, error),
                     .excluded = ARENA_ARRAY(arena, bool, count, error)};
    if (!model->bias || !model->preset || !model->excluded)
        return false;
    for (size_t i = 0; i < count; i++) {
        const json_t *type = json_array_get(types, i);
        if (names_add(&model->types, name_of(type), error) < 0)
            return false;
        model->bias[i] = number_or_nan(json_object_get(type, "bias"));
        model->preset[i] = number_or_nan(json_object_get(type, "preset"));
        model->excluded[i] = json_is_true(json_object_get(type, "excluded"));
    }
    return true;
}

static void adopt_options(BiasOptions *options, const Parts *parts) {
    BiasSpec *spec = &options->spec;
    const char *mode = json_string_value(parts_option(parts, "--mode"));
    const json_t *presets = spec->preset_count ? NULL : parts_option(parts, "--preset");
    if (!options->mode)
        spec->mode = mode && strcmp(mode, "change") == 0 ? MODE_CHANGE : MODE_SET;
    if (!options->branch)
        options->branch = json_string_value(parts_option(parts, "--model-branch"));
    if (!options->sample_frames)
        options->sample_frames = json_integer_value(parts_option(parts, "--frames"));
    if (!options->has_seed)
        options->seed = json_integer_value(parts_option(parts, "--seed"));
    if (isnan(spec->rcond))
        spec->rcond = number_or_nan(parts_option(parts, "--rcond"));
    for (size_t i = 0; i < MIN(json_array_size(presets), MAX_TYPES); i++) {
        const json_t *preset = json_array_get(presets, i);
        options->presets[spec->preset_count++] =
            (Preset){name_of(preset), number_or_nan(json_object_get(preset, "bias"))};
    }
}

bool bias_parts_adopt(BiasOptions *options, const Parts *parts, Model *model, Arena *arena,
                      Error *error) {
    adopt_options(options, parts);
    const json_t *types = detail(parts, "types");
    if (options->model || !json_is_array(types))
        return true;
    options->spec.model = model;
    return adopt_model(types, model, arena, error);
}

static json_t *true_or_null(bool value) {
    return value ? json_true() : json_null();
}

// A state holds no fit, so presets and rcond count only in parts, which hand them to the merge.
static json_t *options_json(const BiasOptions *options, const Parts *parts, const json_t *record) {
    const BiasSpec *spec = &options->spec;
    const bool is_part = parts->save, sampled = options->sample_frames > 0;
    // Whether --energies makes the network run on frames that it would not without.
    bool predicts_more = spec->model && options->energies &&
                         (spec->mode == MODE_SET || !(parts->merging || is_part));
    return json_pack(
        "{sO sO ss so so sO? sO? sO? sO?}", "model", json_object_get(record, "model_hash"),
        "--model-branch", json_object_get(record, "branch"), "--mode", result_mode_name(spec->mode),
        "--forces", true_or_null(spec->forces), "--energies", true_or_null(predicts_more),
        "--frames", sampled ? json_object_get(record, "frames_per_system") : NULL, "--seed",
        sampled ? json_object_get(record, "seed") : NULL, "--preset",
        spec->preset_count && is_part ? json_object_get(record, "presets") : NULL, "--rcond",
        is_part ? json_object_get(record, "rcond") : NULL);
}

bool bias_parts_complete_record(const Parts *parts, json_t *record, Error *error) {
    static const char *const KEYS[] = {"inputs", "input_count", "model", "model_hash", "branch"};
    int failed =
        json_object_set(record, "parts", json_object_get(journal_job(parts->journal), "parts"));
    for (int i = 0; i < COUNT_OF(KEYS); i++)
        failed |= json_object_set(record, KEYS[i], json_object_get(detail(parts, "run"), KEYS[i]));
    return !failed || FAIL(error, "%s does not say what run made it", parts->first_part);
}

void bias_parts_describe(const BiasOptions *options, const CommandRun *run, json_t *record,
                         json_t **shared, json_t **details) {
    const Backend *backend = run->engine_spec.backend;
    *shared = options_json(options, &run->parts, record);
    *details = json_pack("{ss sO so}", "device", backend ? backend->name : "cpu", "run", record,
                         "types", model_json(options->spec.model));
}

const char *bias_parts_device(const Parts *parts) {
    const char *device = json_string_value(detail(parts, "device"));
    return device ? device : "cpu";
}
