#include "base/text.h"
#include "base/trees/json.h"
#include "base/util.h"
#include "stats/neighbors/neighbor_text.h"
#include "tools/dpstats/commands.h"

#include <string.h>

#define LEAST_CUTOFF 0.01 // in angstroms
#define MOST_CUTOFF 100.0

static Cutoff cutoffs[MAX_CUTOFFS];
static int cutoff_count;
static const char *json_name;

static const NeighborStat *result;
static Numbering numbering;

static void parse_cutoffs(const Option *option, char *text) {
    for (char *rest = NULL, *item; (item = strtok_r(text, ", ", &rest)); text = NULL) {
        double cutoff = 0;
        if (!text_to_number(item, &cutoff) || cutoff < LEAST_CUTOFF || cutoff > MOST_CUTOFF ||
            cutoff_count == MAX_CUTOFFS)
            option_refuse(option, item, "up to %d lengths from %g to %g", MAX_CUTOFFS, LEAST_CUTOFF,
                          MOST_CUTOFF);
        cutoffs[cutoff_count++] = (Cutoff){.cutoff = cutoff};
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

static bool take_operands(CommandRun *run, Words operands, Error *error) {
    (void)error;
    run->engine_spec.data = data_options_for_reader(operands);
    if (!run->parts.merging && (run->engine_spec.data.input_count == 0 || cutoff_count == 0))
        cli_usage_error("neighbors takes data and --rcut");
    return true;
}

// A merge that is given no cutoffs takes those of the parts.
static bool open_files(CommandRun *run, Error *error) {
    const json_t *saved = cutoff_count ? NULL : parts_option(&run->parts, "--rcut");
    for (size_t i = 0; i < MIN(json_array_size(saved), MAX_CUTOFFS); i++)
        cutoffs[cutoff_count++] = (Cutoff){.cutoff = json_number_value(json_array_get(saved, i))};
    return run_open_json(run, json_name, error);
}

static bool describe(CommandRun *run, json_t **options, json_t **details, Error *error) {
    (void)run, (void)error;
    json_t *list = json_array();
    for (int i = 0; i < cutoff_count; i++)
        list = json_appended(list, json_real(cutoffs[i].cutoff));
    *options = json_pack("{so}", "--rcut", list);
    *details = json_object();
    return true;
}

static bool compute(CommandRun *run, Error *error) {
    const NeighborStatSpec spec = {.cutoffs = cutoffs, .cutoff_count = cutoff_count};
    if (!(result = neighbor_stat_run(&spec, &run->engine_spec, &numbering, &run->arena, error)))
        return false;
    run->frames = result->frames;
    run->atoms = result->atoms;
    return true;
}

static bool write_result(CommandRun *run, Error *error) {
    const NeighborReport report = {.stat = result,
                                   .cutoffs = cutoffs,
                                   .types = &numbering.types,
                                   .order = numbering_order(&numbering, error)};
    if (!report.order)
        return false;
    if (run->prints_text)
        neighbor_stat_write_table(&report, stdout);
    return !run->json ||
           json_write(cli_with_warnings(neighbor_stat_json(&report)), run->json, error);
}

const Command NEIGHBORS_COMMAND = {
    .name = "neighbors",
    .usage = "dpstats neighbors DATA... --rcut 6 [options]\n",
    .description =
        "Gives the most neighbours of each type and in all, their mean number, a suggested sel,\n"
        "and the closest pairs of atoms.\n",
    .options = OPTIONS,
    .steps = {.take_operands = take_operands,
              .open = open_files,
              .describe = describe,
              .compute = compute,
              .write = write_result}};
