#include "tools/dpstats/parts.h"

#include "base/trees/json.h"
#include "formats/data/xyz/xyz_units.h"
#include "stats/engine/state/state_job.h"
#include "tools/dpstats/signal_watch.h"

#include <inttypes.h>
#include <string.h>

static const WarningLog WARNINGS = {.at = cli_warning_at, .add = cli_repeat_warning};

void parts_leave_to_merge(const Parts *parts, const char *option, bool is_given) {
    if (parts->save && is_given)
        cli_usage_error("%s needs all parts, so give it to dpstats merge and not with --save",
                        option);
}

bool parts_open(Parts *parts, const ReaderOptions *files, Error *error) {
    if (files->input_count == 0)
        cli_usage_error("name the parts that --save wrote");
    parts->first_part = files->inputs[0];
    parts->journal =
        journal_open_parts(files->inputs, files->input_count, &cli.budget, WARNINGS, error);
    if (!parts->journal)
        return false;
    const char *theirs = json_string_value(json_object_get(journal_job(parts->journal), "command"));
    return strcmp(theirs, parts->command) == 0 ||
           FAIL(error, "%s is a part of %s; name such parts on the command line", parts->first_part,
                theirs);
}

json_t *parts_option(const Parts *parts, const char *key) {
    return json_object_get(json_object_get(journal_job(parts->journal), "options"), key);
}

json_t *parts_details(const Parts *parts) {
    return json_object_get(journal_job(parts->journal), "details");
}

json_t *parts_hash_json(uint64_t hash) {
    return json_sprintf("%016" PRIx64, hash);
}

static bool add_data_options(json_t *options) {
    static const char *const KEYS[XYZ_LABEL_COUNT] = {"--energy-key", "--forces-key",
                                                      "--virial-key", "--stress-key"};
    static const char *const UNITS[XYZ_UNIT_COUNT] = {"--energy-unit", "--force-unit",
                                                      "--stress-unit"};
    json_t *types = data_options.type_map.count ? json_array() : json_null();
    for (int i = 0; i < data_options.type_map.count; i++)
        types = json_appended(types, json_text(data_options.type_map.names[i].text));
    int failed = json_object_update_new(
        options,
        json_pack("{so so so}", "--type-map", types, "--include, --exclude or --exclude-from",
                  data_options_select() ? parts_hash_json(selection_hash(&data_options.selection))
                                        : json_null(),
                  "--skip-bad", data_options.skip_bad ? json_true() : json_null()));
    for (int i = 0; i < XYZ_LABEL_COUNT; i++)
        failed |= json_object_set_new(options, KEYS[i],
                                      data_options.xyz_keys[i] ? json_text(data_options.xyz_keys[i])
                                                               : json_null());
    for (XyzUnit i = 0; i < XYZ_UNIT_COUNT; i++)
        failed |= json_object_set_new(options, UNITS[i],
                                      data_options.xyz_units[i]
                                          ? json_real(xyz_unit_factor(i, data_options.xyz_units[i]))
                                          : json_null());
    return !failed &&
           json_object_set_new(options, "--min-distance",
                               data_options.min_distance ? json_real(data_options.min_distance)
                                                         : json_null()) == 0;
}

// The type map orders the results. The selection was the parts' to apply.
static bool adopt_data_options(const Parts *parts, Error *error) {
    const json_t *types = parts_option(parts, "--type-map");
    data_options.selection = (Selection){0};
    data_options.skip_bad = json_is_true(parts_option(parts, "--skip-bad"));
    if (data_options.skip_bad)
        cli_say("the parts ran with --skip-bad");
    for (size_t i = 0; i < json_array_size(types) && i < MAX_TYPES; i++) {
        const char *name = json_string_value(json_array_get(types, i));
        if (name && names_add(&data_options.type_map, name, error) < 0)
            return false;
    }
    return true;
}

static void say_resumed(int64_t frames) {
    cli_say("continuing from the checkpoint, which has done %" PRId64 " frames", frames);
}

static bool open_journal(Parts *parts, json_t *job, Error *error) {
    JournalSpec spec = {.job = job,
                        .budget = &cli.budget,
                        .warnings = WARNINGS,
                        .checkpoint = parts->checkpoint,
                        .save_seconds = parts->save_seconds,
                        .resumed = say_resumed};
    return (!parts->save || (spec.save = cli_open_output(parts->save, OUTPUT_RESULT, error))) &&
           (!parts->checkpoint || cli_check_own_file("--checkpoint", parts->checkpoint, error)) &&
           (parts->journal = journal_open(&spec, error)) &&
           (!parts->checkpoint || signal_watch_start(parts->journal, error));
}

bool parts_start(Parts *parts, json_t *options, json_t *details, Error *error) {
    json_t *job =
        state_job_new(parts->command, parts->part.number, parts->part.count, options, details);
    bool ok = (job && add_data_options(options)) || FAIL_NO_MEMORY(error);
    if (ok && parts->merging)
        ok =
            state_job_check_given(journal_job(parts->journal), parts->first_part, options, error) &&
            adopt_data_options(parts, error);
    else if (ok)
        ok = open_journal(parts, job, error);
    json_decref(job);
    return ok;
}

bool parts_finish(Parts *parts, Error *error) {
    cli_conclude_reading();
    return !parts->journal || journal_finish(parts->journal, error);
}

void parts_close(Parts *parts, bool done) {
    signal_watch_stop();
    journal_close(parts->journal, done);
    parts->journal = NULL;
}
