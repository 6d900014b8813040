#include "tools/cli/data_options.h"

#include "base/text.h"
#include "base/util.h"
#include "formats/data/arrays/types.h"
#include "formats/data/xyz/xyz_units.h"
#include "kernels/neighbors/close_pairs.h"
#include "tools/cli/cli.h"

#include <stdlib.h>
#include <string.h>

DataOptions data_options = {.type_map.arena = &cli.arena,
                            .selection.entries.arena = &cli.lists_arena};

static void parse_type_map(const Option *option, char *text) {
    Names *types = option->value;
    Error error;
    *types = (Names){.arena = &cli.arena};
    for (char *rest = NULL, *name; (name = strtok_r(text, ", ", &rest)); text = NULL) {
        int expected = types->count;
        if (!check_type_name(name, &error))
            cli_usage_error("--type-map: %s", error.message);
        if (names_add(types, name, &error) != expected)
            cli_usage_error("--type-map names %s twice", name);
    }
    if (types->count < 1 || types->count > MAX_TYPES)
        cli_usage_error("--type-map takes 1 to %d names, such as O,H", MAX_TYPES);
}

static void parse_pattern(const Option *option, char *text) {
    Error error;
    if (!selection_add_pattern(option->value, text, strcmp(option->name, "include") == 0, &error))
        exit(cli_finish(false, &error));
}

static void parse_unit(const Option *option, char *text) {
    Error error;
    if (!xyz_unit_check((const char **)option->value - data_options.xyz_units, text, &error))
        cli_usage_error("%s", error.message);
    option_text(option, text);
}

static void parse_distance(const Option *option, char *text) {
    double *distance = option->value;
    if (!text_to_number(text, distance) || *distance < 0 || *distance > 100)
        option_refuse(option, text, "a length from 0 to 100");
}

Option DATA_OPTIONS[] = {
    {.name = "type-map",
     .argument = "A,B,...",
     .help = "names for types that have only numbers",
     .parse = parse_type_map,
     .value = &data_options.type_map},
    {.name = "files-from",
     .argument = "FILE",
     .help = "more inputs, one a line; '-' is standard input",
     .parse = option_texts,
     .value = &data_options.input_lists},
    {.name = "include",
     .argument = "PATTERN",
     .help = "read only systems whose path matches; may be repeated",
     .parse = parse_pattern,
     .value = &data_options.selection},
    {.name = "exclude",
     .argument = "PATTERN",
     .help = "leave out systems whose path matches; may be repeated",
     .parse = parse_pattern,
     .value = &data_options.selection},
    {.name = "exclude-from",
     .argument = "FILE",
     .help = "leave out what its lines name: FOLDER, SYSTEM or SYSTEM<tab>FRAME",
     .parse = option_texts,
     .value = &data_options.exclusion_lists},
    {.name = "skip-bad",
     .help = "leave out broken systems, and list them",
     .parse = option_flag,
     .value = &data_options.skip_bad},
    {.name = "energy-key",
     .argument = "KEY",
     .parse = option_text,
     .value = &data_options.xyz_keys[XYZ_ENERGY]},
    {.name = "forces-key",
     .argument = "KEY",
     .parse = option_text,
     .value = &data_options.xyz_keys[XYZ_FORCES]},
    {.name = "virial-key",
     .argument = "KEY",
     .parse = option_text,
     .value = &data_options.xyz_keys[XYZ_VIRIAL]},
    {.name = "stress-key",
     .argument = "KEY",
     .help = "where extended XYZ files have these labels",
     .parse = option_text,
     .value = &data_options.xyz_keys[XYZ_STRESS]},
    {.name = "energy-unit",
     .argument = "UNIT",
     .parse = parse_unit,
     .value = &data_options.xyz_units[XYZ_ENERGY_UNIT]},
    {.name = "force-unit",
     .argument = "UNIT",
     .parse = parse_unit,
     .value = &data_options.xyz_units[XYZ_FORCE_UNIT]},
    {.name = "stress-unit",
     .argument = "UNIT",
     .help = "of XYZ frames that declare none: hartree, hartree/bohr, GPa, ...",
     .parse = parse_unit,
     .value = &data_options.xyz_units[XYZ_STRESS_UNIT]},
    {.name = "min-distance",
     .argument = "X",
     .help = "leave out, and list, frames with atoms closer than X angstroms",
     .parse = parse_distance,
     .value = &data_options.min_distance},
    {0}};

bool data_options_finish(Words *operands, Error *error) {
    const Words lists = data_options.input_lists, exclusions = data_options.exclusion_lists;
    // Each list's option has left a place free before the operands.
    operands->items =
        memmove(operands->items - lists.count, operands->items, operands->count * sizeof(char *));
    for (int i = 0; i < lists.count; i++)
        operands->items[operands->count++] = lists.items[i];
    for (int i = 0; i < exclusions.count; i++)
        if (!selection_exclude_from(&data_options.selection, exclusions.items[i], error) ||
            !cli_protect_input(exclusions.items[i], error))
            return false;
    return true;
}

static bool is_list(const char *word) {
    for (int i = 0; i < data_options.input_lists.count; i++)
        if (data_options.input_lists.items[i] == word)
            return true;
    return false;
}

bool data_options_select(void) {
    return data_options.selection.pattern_count || data_options.selection.entries.count;
}

static bool gather_inputs(char **words, int count, InputList *all, Error *error) {
    for (int i = 0; i < count; i++)
        if (is_list(words[i])
                ? !inputs_add_list(all, words[i], error) || !cli_protect_input(words[i], error)
                : !inputs_add(all, words[i], error))
            return false;
    for (int i = 0; i < all->count; i++) {
        const InputSubset *subset = input_subset(all->subsets, all->paths[i]);
        const int members = subset ? subset->member_count : 0;
        for (int member = 0; member < MAX(members, 1); member++) {
            const char *path =
                members ? origin_join(all->paths[i], subset->members[member], all->arena, error)
                        : all->paths[i];
            if (!path || !cli_protect_input(path, error))
                return false;
        }
    }
    return true;
}

ReaderOptions data_options_for_reader(Words inputs) {
    InputList all = {.arena = &cli.lists_arena};
    Error error;
    if (!gather_inputs(inputs.items, inputs.count, &all, &error))
        exit(cli_finish(false, &error));
    ReaderOptions options = {.inputs = all.paths,
                             .input_count = all.count,
                             .type_map = &data_options.type_map,
                             .threads = cli.threads,
                             .budget = &cli.budget,
                             .subsets = all.subsets,
                             .command_inputs = all.paths,
                             .command_input_count = all.count,
                             .selection = data_options_select() ? &data_options.selection : NULL,
                             .min_distance = data_options.min_distance,
                             .find_close_pairs = close_pairs_find,
                             .skip_bad = data_options.skip_bad};
    cli_listen_to(&options);
    memcpy(options.xyz_keys, data_options.xyz_keys, sizeof data_options.xyz_keys);
    memcpy(options.xyz_units, data_options.xyz_units, sizeof data_options.xyz_units);
    return options;
}
