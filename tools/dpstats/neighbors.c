#include "base/text.h"
#include "base/trees/json.h"
#include "base/util.h"
#include "stats/neighbors/neighbor_text.h"
#include "tools/cli/progress_bar.h"
#include "tools/dpstats/commands.h"
#include "tools/dpstats/parts.h"

#include <string.h>

static Cutoff shells[MAX_CUTOFFS];
static int cutoff_count;
static const char *json_name;

static void parse_cutoffs(const Option *option, char *text) {
    for (char *rest = NULL, *item; (item = strtok_r(text, ", ", &rest)); text = NULL) {
        double cutoff = 0;
        if (!text_to_number(item, &cutoff) || cutoff < 0.01 || cutoff > 100 ||
            cutoff_count == MAX_CUTOFFS)
            option_refuse(option, item, "up to %d lengths from 0.01 to 100", MAX_CUTOFFS);
        shells[cutoff_count++] = (Cutoff){.cutoff = cutoff};
    }
}

static Option OPTIONS[] = {
    {.name = "rcut",
     .letter = 'r',
     .argument = "A,B,...",
     .help = "cutoffs in angstroms, all measured in one pass; may be repeated",
     .parse = parse_cutoffs},
    {.name = "json",
     .argument = "FILE",
     .help = "write the result as JSON; '-' puts it in place of the table",
     .parse = option_text,
     .value = &json_name},
    {0}};

// A merge that is given no cutoffs takes those of the parts.
static bool start_parts(Parts *parts, NeighborStatSpec *spec, Error *error) {
    if (parts->merging && !parts_open(parts, &spec->source.data, error))
        return false;
    const json_t *saved = spec->cutoff_count ? NULL : parts_option(parts, "--rcut");
    for (size_t i = 0; i < MIN(json_array_size(saved), MAX_CUTOFFS); i++)
        shells[spec->cutoff_count++] =
            (Cutoff){.cutoff = json_number_value(json_array_get(saved, i))};
    json_t *cutoffs = json_array();
    for (int i = 0; i < spec->cutoff_count; i++)
        cutoffs = json_appended(cutoffs, json_real(shells[i].cutoff));
    bool ok = parts_start(parts, json_pack("{so}", "--rcut", cutoffs), json_object(), error);
    spec->source.journal = parts->journal;
    return ok;
}

static bool write_result(const NeighborStatSpec *spec, const NeighborStat *neighbor_stat, int fixed,
                         FILE *json, Error *error) {
    const int *order = numbering_order(spec->source.numbering, fixed, error);
    if (order && json != stdout)
        neighbor_stat_write_table(spec, neighbor_stat, order, stdout);
    return order &&
           (!json || json_write(cli_with_warnings(neighbor_stat_json(spec, neighbor_stat, order)),
                                json, error));
}

static bool run(NeighborStatSpec spec, Parts *parts, FILE *json, Arena *arena, Error *error) {
    Numbering numbering;
    if (!numbering_start(&numbering, NULL, spec.source.data.type_map, arena, error))
        return false;
    int fixed = numbering.types.count;
    spec.source.numbering = &numbering;
    spec.source.data.arrays = (const char *const[]){"coord", "box", NULL};
    spec.source.progress = progress_bar_start(cli.program, cli.quiet);
    const NeighborStat *neighbor_stat = neighbor_stat_run(&spec, arena, error);
    if (!neighbor_stat || !parts_finish(parts, error))
        return false;
    progress_bar_clear();
    if (!(parts->save ? parts_write_summary(parts, neighbor_stat->frames, neighbor_stat->atoms,
                                            json, true, error)
                      : write_result(&spec, neighbor_stat, fixed, json, error)) ||
        !cli_commit_outputs(error))
        return false;
    cli_say("done in %s", cli_cost());
    return true;
}

static int run_command(Words operands, Parts *parts) {
    NeighborStatSpec spec = {.source.data = data_options_for_reader(operands),
                             .shells = shells,
                             .cutoff_count = cutoff_count};
    if (!parts->merging && (spec.source.data.input_count == 0 || spec.cutoff_count == 0))
        cli_usage_error("neighbors takes data and --rcut");
    Error error;
    Arena arena = {.budget = &cli.budget};
    const Output *json =
        cli_start_budget(&error) ? cli_open_output(json_name, OUTPUT_RESULT, &error) : NULL;
    bool ok = json && (!parts_keep_state(parts) || start_parts(parts, &spec, &error)) &&
              run(spec, parts, json->stream, &arena, &error);
    parts_close(parts, ok);
    arena_free(&arena);
    return cli_finish(ok, &error);
}

const Command NEIGHBORS_COMMAND = {
    .name = "neighbors",
    .usage = "dpstats neighbors DATA... --rcut 6 [options]\n",
    .description =
        "Gives the most neighbours of each type and in all, their mean number, a suggested sel,\n"
        "and the closest pairs of atoms.\n",
    .options = OPTIONS,
    .run = run_command};
