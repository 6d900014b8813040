#include "base/json.h"
#include "base/text.h"
#include "stats/survey_text.h"
#include "tools/cli.h"
#include "tools/dpstats/commands.h"
#include "tools/progress_bar.h"

#include <string.h>

static const char HELP[] =
    "Usage: dpstats neighbors DATA... --rcut 6 [options]\n"
    "\n"
    "Gives the most neighbours of each type and in all, their mean number, a suggested sel, and "
    "the\n"
    "closest pairs of atoms.\n"
    "\n"
    "  -r, --rcut A,B,...      cutoffs in angstroms, all measured in one pass; may be repeated\n"
    "      --json FILE         write the result as JSON; '-' puts it in place of the table\n";

static void parse_cutoffs(char *text, Shell *shells, int *count) {
    for (char *rest = NULL, *item; (item = strtok_r(text, ", ", &rest)); text = NULL) {
        double cutoff = 0;
        if (!text_to_number(item, &cutoff) || cutoff < 0.01 || cutoff > 100 || *count == MAX_SHELLS)
            cli_usage_error("--rcut takes up to %d lengths from 0.01 to 100, not '%s'", MAX_SHELLS,
                            item);
        shells[(*count)++] = (Shell){.cutoff = cutoff};
    }
}

static bool run(SurveySpec spec, const char *json_name, Arena *arena, Error *error) {
    Numbering numbering;
    Output *json = cli_start_budget(error) ? cli_open_output(json_name, error) : NULL;
    if (!json || !numbering_start(&numbering, NULL, spec.source.data.type_map, arena, error))
        return false;
    int fixed = numbering.types.count;
    spec.source.numbering = &numbering;
    spec.source.data.arrays = (const char *const[]){"coord", "box", NULL};
    spec.source.progress = progress_bar_start(cli.program, cli.quiet);
    const Survey *survey = survey_run(&spec, arena, error);
    const int *order = survey ? numbering_order(&numbering, fixed, error) : NULL;
    if (!order)
        return false;
    progress_bar_clear();
    if (json->stream != stdout)
        survey_write_table(&spec, survey, order, stdout);
    if ((json->stream && !json_write(survey_json(&spec, survey, order), json->stream, error)) ||
        !cli_commit_outputs(error))
        return false;
    cli_say("done in %s", cli_cost());
    return true;
}

int neighbors_command(int argc, char **argv) {
    static const struct option OPTIONS[] = {{"rcut", required_argument, NULL, 'r'},
                                            {"json", required_argument, NULL, OPTION_FIRST_FREE},
                                            COMMON_OPTIONS};
    cli_start("dpstats", HELP);
    Shell shells[MAX_SHELLS];
    SurveySpec spec = {.shells = shells};
    const char *json = NULL;
    for (int option; (option = cli_next_option(argc, argv, "r:" COMMON_LETTERS, OPTIONS)) != -1;)
        if (option == 'r')
            parse_cutoffs(optarg, shells, &spec.shell_count);
        else
            json = optarg;
    spec.source.data = cli_reader_options(argv + optind, argc - optind);
    if (spec.source.data.input_count == 0 || spec.shell_count == 0)
        cli_usage_error("neighbors takes data and --rcut");
    Error error;
    Arena arena = {.budget = &cli.budget};
    bool ok = run(spec, json, &arena, &error);
    arena_free(&arena);
    return cli_finish(ok, &error);
}
