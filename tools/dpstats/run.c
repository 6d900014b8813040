#include "tools/dpstats/run.h"

#include "base/text.h"
#include "base/trees/json.h"
#include "tools/cli/progress_bar.h"
#include "tools/dpstats/plan_text.h"

#include <inttypes.h>
#include <string.h>

enum { DEFAULT_SAVE_SECONDS = 60 };

static CommandRun given = {
    .parts.save_seconds = DEFAULT_SAVE_SECONDS, .arena.budget = &cli.budget, .prints_text = true};

static void parse_seconds(const Option *option, char *text) {
    double *seconds = option->value;
    if (!text_to_number(text, seconds) || *seconds < 0)
        option_refuse(option, text, "seconds from 0 up");
}

Option RUN_OPTIONS[] = {{.name = "plan",
                         .help = "say how much memory the job needs, and do not run it",
                         .parse = option_flag,
                         .value = &given.is_plan},
                        {.name = "part",
                         .argument = "I/N",
                         .help = "work on share I of N, from 1",
                         .parse = option_part,
                         .value = &given.parts.part,
                         .most = MAX_PARTITION_PARTS},
                        {.name = "save",
                         .argument = "FILE",
                         .help = "write the state, for dpstats merge, in place of the result",
                         .parse = option_text,
                         .value = &given.parts.save},
                        {.name = "checkpoint",
                         .argument = "FILE",
                         .help = "save the state now and then and on SIGTERM; a rerun continues",
                         .parse = option_text,
                         .value = &given.parts.checkpoint},
                        {.name = "checkpoint-every",
                         .argument = "SECONDS",
                         .help = "how often (default: 60)",
                         .parse = parse_seconds,
                         .value = &given.parts.save_seconds},
                        {0}};

static void check_usage(const CommandRun *run) {
    const Parts *parts = &run->parts;
    if (parts->merging && (parts->part.count || parts->save || parts->checkpoint))
        cli_usage_error("merge does not take --part, --save or --checkpoint");
    if (parts->part.count && !parts->save)
        cli_usage_error("--part needs --save FILE");
    if (options_find(RUN_OPTIONS, "checkpoint-every")->given && !parts->checkpoint)
        cli_usage_error("--checkpoint-every needs --checkpoint FILE");
    if (parts->checkpoint && (strcmp(parts->checkpoint, "-") == 0 ||
                              (parts->save && strcmp(parts->checkpoint, parts->save) == 0)))
        cli_usage_error("--checkpoint needs a file of its own");
    if (parts->merging && run->is_plan)
        cli_usage_error("merge does not take --plan");
}

Output *run_open_output(CommandRun *run, const char *name, OutputKind kind, Error *error) {
    Output *output = cli_open_output(run->is_plan ? NULL : name, kind, error);
    run->prints_text &= !output || output->stream != stdout;
    return output;
}

bool run_open_json(CommandRun *run, const char *name, Error *error) {
    const Output *output = cli_open_output(name, OUTPUT_RESULT, error);
    run->json = output ? output->stream : NULL;
    run->prints_text &= run->json != stdout;
    return output != NULL;
}

static bool run_plan(CommandRun *run, const RunSteps *steps, Error *error) {
    static Plan plan;
    run->engine_spec.plan = &plan;
    if (!steps->compute(run, error))
        return false;
    plan_finish(&plan, &cli.budget);
    progress_bar_clear();
    if (run->prints_text)
        plan_write_table(&plan, stdout);
    return (!run->json || json_write(cli_with_warnings(plan_json(&plan)), run->json, error)) &&
           cli_commit_outputs(error);
}

static bool start_journal(CommandRun *run, const RunSteps *steps, Error *error) {
    Parts *parts = &run->parts;
    if (!parts_keep_state(parts))
        return true;
    json_t *options = NULL, *details = NULL;
    bool ok = steps->describe(run, &options, &details, error) &&
              parts_start(parts, options, details, error);
    run->engine_spec.journal = parts->journal;
    return ok;
}

// What a part gives in place of the result.
static bool write_summary(const CommandRun *run, Error *error) {
    const Parts *parts = &run->parts;
    if (run->prints_text && strcmp(parts->save, "-") != 0 &&
        strcmp(parts->save, "/dev/stdout") != 0)
        printf("Part %d of %d. Frames: %" PRId64 "; atoms: %" PRId64 "\n", parts->part.number,
               parts->part.count, run->frames, run->atoms);
    if (!run->json)
        return true;
    json_t *json = json_pack("{si si si sI sI}", "version", 1, "part", parts->part.number, "parts",
                             parts->part.count, "frames", (json_int_t)run->frames, "atoms",
                             (json_int_t)run->atoms);
    return json_write(cli_with_warnings(json), run->json, error);
}

static bool run_job(CommandRun *run, const RunSteps *steps, Error *error) {
    if (!start_journal(run, steps, error) || !steps->compute(run, error))
        return false;
    progress_bar_clear();
    if (!parts_finish(&run->parts, error) ||
        !(run->parts.save ? write_summary(run, error) : steps->write(run, error)) ||
        !cli_commit_outputs(error) || (steps->conclude && !steps->conclude(run, error)))
        return false;
    cli_say("done in %s", cli_cost());
    return true;
}

int run_command(const char *name, const RunSteps *steps, bool merging, Words operands) {
    CommandRun *run = &given;
    Parts *parts = &run->parts;
    parts->command = name;
    parts->merging = merging;
    check_usage(run);
    if (!parts->part.count)
        parts->part = (PartNumber){.number = 1, .count = 1};

    Error error;
    bool ok = steps->take_operands(run, operands, &error) && cli_start_budget(&error) &&
              (!merging || parts_open(parts, &run->engine_spec.data, &error)) &&
              steps->open(run, &error);
    run->engine_spec.progress = progress_bar_start(cli.program, cli.quiet);
    ok = ok && (run->is_plan ? run_plan(run, steps, &error) : run_job(run, steps, &error));
    parts_close(parts, ok);
    if (steps->close)
        steps->close();
    arena_free(&run->arena);
    return cli_finish(ok, &error);
}
