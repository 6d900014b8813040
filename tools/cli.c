#include "tools/cli.h"

#include "base/machine.h"
#include "base/text.h"
#include "base/util.h"
#include "formats/frames/xyz_units.h"
#include "formats/systems/type_files.h"
#include "kernels/close_pairs.h"
#include "tools/budget.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_THREADS = 1024 };

static const char COMMON_HELP[] =
    "      --type-map A,B,...  names for types that have only numbers\n"
    "      --files-from FILE   more inputs, one a line; '-' is standard input\n"
    "      --include PATTERN   read only systems whose path matches; may be repeated\n"
    "      --exclude PATTERN   leave out systems whose path matches; may be repeated\n"
    "      --exclude-from FILE leave out what its lines name: FOLDER, SYSTEM or SYSTEM<tab>FRAME\n"
    "      --skip-bad          leave out broken systems, and list them\n"
    "      --energy-key KEY, --forces-key KEY, --virial-key KEY, --stress-key KEY\n"
    "                          where extended XYZ files have these labels\n"
    "      --energy-unit UNIT, --force-unit UNIT, --stress-unit UNIT\n"
    "                          of XYZ frames that declare none: hartree, hartree/bohr, GPa, ...\n"
    "      --min-distance X    leave out, and list, frames with atoms closer than X angstroms\n"
    "  -j, --threads N         worker threads (default: all the cores allowed)\n"
    "      --memory SIZE       hard cap on host memory, such as 512M or 4G\n"
    "  -f, --force             overwrite output files\n"
    "  -q, --quiet             no progress and no closing line\n"
    "  -v, --verbose           more detail\n"
    "  -h, --help              this text\n"
    "      --version           the version\n"
    "\n"
    "Exit status: 0 done, 1 failed, 2 wrong usage.\n";

Cli cli;

void cli_start(const char *program, const char *help) {
    cli = (Cli){.program = program,
                .help = help,
                .threads = machine_cores(),
                .lists_arena.budget = &cli.budget,
                .type_map.arena = &cli.arena,
                .budget = {.kind = "host", .option = "--memory", .limit = SIZE_MAX / 2},
                .selection.entries.arena = &cli.lists_arena,
                .start_seconds = machine_seconds()};
    cli_guard_outputs();
    // It would overrule our choice, and HDF5's lock then meets the one on our temporary file.
    unsetenv("HDF5_USE_FILE_LOCKING");
}

static _Noreturn void exit_with_hint(void) {
    fprintf(stderr, "Try '%s --help'.\n", cli.program);
    exit(EXIT_USAGE);
}

void cli_usage_error(const char *format, ...) {
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    cli_print("", text);
    exit_with_hint();
}

size_t cli_parse_size(const char *option, const char *text) {
    static const char UNITS[] = "KMGT";
    char *end = NULL;
    double bytes = strtod(text, &end);
    end += strspn(end, " ");
    const char *unit = *end ? strchr(UNITS, toupper((unsigned char)*end)) : NULL;
    bool valid =
        !*end ||
        (unit && (!end[1] || strcasecmp(end + 1, "B") == 0 || strcasecmp(end + 1, "iB") == 0));
    if (unit)
        bytes = ldexp(bytes, 10 * (int)(unit - UNITS + 1));
    if (!valid || !(bytes >= KIB && bytes < 1e18))
        cli_usage_error("%s takes a size such as 512M or 4G, not '%s'", option, text);
    return (size_t)bytes;
}

void cli_parse_part(const char *text, int most, int *number, int *count) {
    char *end = NULL;
    long first = strtol(text, &end, 10);
    long second = *end == '/' ? strtol(end + 1, &end, 10) : 0;
    if (*end || first < 1 || first > second || second > most)
        cli_usage_error("--part takes I/N with I from 1 to N, and N up to %d, not '%s'", most,
                        text);
    *number = (int)first;
    *count = (int)second;
}

static void parse_threads(const char *text) {
    char *end = NULL;
    long threads = strtol(text, &end, 10);
    if (*end || threads < 1 || threads > MAX_THREADS)
        cli_usage_error("--threads takes a number from 1 to %d, not '%s'", MAX_THREADS, text);
    cli.threads = (int)threads;
}

static void parse_type_map(char *text) {
    Error error;
    cli.type_map = (Names){.arena = &cli.arena};
    for (char *rest = NULL, *name; (name = strtok_r(text, ", ", &rest)); text = NULL) {
        int expected = cli.type_map.count;
        if (!check_type_name(name, &error))
            cli_usage_error("--type-map: %s", error.message);
        if (names_add(&cli.type_map, name, &error) != expected)
            cli_usage_error("--type-map names %s twice", name);
    }
    if (cli.type_map.count < 1 || cli.type_map.count > MAX_TYPES)
        cli_usage_error("--type-map takes 1 to %d names, such as O,H", MAX_TYPES);
}

static bool parse_data_option(int option, Error *error) {
    switch (option) {
    case OPTION_FILES_FROM: return ARENA_PUSH(&cli.arena, cli.lists, cli.list_count, optarg, error);
    case OPTION_INCLUDE:
    case OPTION_EXCLUDE:
        return selection_add_pattern(&cli.selection, optarg, option == OPTION_INCLUDE, error);
    case OPTION_EXCLUDE_FROM:
        return ARENA_PUSH(&cli.arena, cli.exclusion_lists, cli.exclusion_list_count, optarg, error);
    case OPTION_SKIP_BAD: cli.skip_bad = true; return true;
    case OPTION_MIN_DISTANCE:
        if (!text_to_number(optarg, &cli.min_distance) || cli.min_distance < 0 ||
            cli.min_distance > 100)
            cli_usage_error("--min-distance takes a length from 0 to 100, not '%s'", optarg);
        return true;
    default: break;
    }
    if (option < OPTION_XYZ_UNIT)
        cli.xyz_keys[option - OPTION_XYZ_KEY] = optarg;
    else if (xyz_unit_check(option - OPTION_XYZ_UNIT, optarg, error))
        cli.xyz_units[option - OPTION_XYZ_UNIT] = optarg;
    else
        cli_usage_error("%s", error->message);
    return true;
}

// Lists can be long, so they are read once the cap is known.
static bool read_exclusions(Error *error) {
    if (!host_budget_start(&cli.budget, cli.memory, error))
        return false;
    for (int i = 0; i < cli.exclusion_list_count; i++)
        if (!selection_exclude_from(&cli.selection, cli.exclusion_lists[i], error) ||
            !cli_protect_input(cli.exclusion_lists[i], error))
            return false;
    return true;
}

// Each list's option has left a place free before the operands.
static void append_lists(int argc, char **argv) {
    int operands = argc - optind;
    optind -= cli.list_count;
    memmove(argv + optind, argv + optind + cli.list_count, operands * sizeof *argv);
    for (int i = 0; i < cli.list_count; i++)
        argv[optind + operands + i] = cli.lists[i];
}

int cli_next_option(int argc, char **argv, const char *letters, const struct option *options) {
    argv[0] = (char *)cli.program; // for getopt's own messages
    for (Error error;;) {
        int option = getopt_long(argc, argv, letters, options, NULL);
        switch (option) {
        case 'j': parse_threads(optarg); break;
        case 'f': cli.force = true; break;
        case 'q': cli.quiet = true; break;
        case 'v': cli.verbose = true; break;
        case OPTION_MEMORY: cli.memory = cli_parse_size("--memory", optarg); break;
        case OPTION_TYPE_MAP: parse_type_map(optarg); break;
        case 'h': printf("%s%s", cli.help, COMMON_HELP); exit(EXIT_SUCCESS);
        case OPTION_VERSION: printf("%s %s\n", cli.program, PROJECT_VERSION); exit(EXIT_SUCCESS);
        case '?': exit_with_hint();
        case -1:
            append_lists(argc, argv);
            if (!read_exclusions(&error))
                exit(cli_finish(false, &error));
            return option;
        default:
            if (option < OPTION_FILES_FROM || option >= OPTION_FIRST_FREE)
                return option;
            if (!parse_data_option(option, &error))
                exit(cli_finish(false, &error));
        }
    }
}

bool cli_start_budget(Error *error) {
    return host_budget_update(&cli.budget, error);
}

const char *cli_quoted(const char *word) {
    Error ignored;
    const char *quoted = text_quote_for_shell(word, &cli.arena, &ignored);
    return quoted ? quoted : "...";
}

static bool is_list(const char *word) {
    for (int i = 0; i < cli.list_count; i++)
        if (cli.lists[i] == word)
            return true;
    return false;
}

bool cli_is_selective(void) {
    return cli.selection.pattern_count || cli.selection.entries.count;
}

static bool gather_inputs(char **words, int count, Inputs *all, Error *error) {
    for (int i = 0; i < count; i++)
        if (is_list(words[i])
                ? !inputs_add_list(all, words[i], error) || !cli_protect_input(words[i], error)
                : !inputs_add(all, words[i], error))
            return false;
    for (int i = 0; i < all->count; i++) {
        const InputPart *part = input_part(all->parts, all->paths[i]);
        const int members = part ? part->member_count : 0;
        for (int member = 0; member < MAX(members, 1); member++) {
            const char *path =
                members ? origin_join(all->paths[i], part->members[member], all->arena, error)
                        : all->paths[i];
            if (!path || !cli_protect_input(path, error))
                return false;
        }
    }
    return true;
}

ReaderOptions cli_reader_options(char **inputs, int count) {
    Inputs all = {.arena = &cli.lists_arena};
    Error error;
    if (!gather_inputs(inputs, count, &all, &error))
        exit(cli_finish(false, &error));
    ReaderOptions options = {.inputs = all.paths,
                             .input_count = all.count,
                             .type_map = &cli.type_map,
                             .threads = cli.threads,
                             .budget = &cli.budget,
                             .parts = all.parts,
                             .command_inputs = all.paths,
                             .command_input_count = all.count,
                             .selection = cli_is_selective() ? &cli.selection : NULL,
                             .min_distance = cli.min_distance,
                             .find_close_pairs = close_pairs_find,
                             .skip_bad = cli.skip_bad};
    cli_listen_to(&options);
    memcpy(options.xyz_keys, cli.xyz_keys, sizeof cli.xyz_keys);
    memcpy(options.xyz_units, cli.xyz_units, sizeof cli.xyz_units);
    return options;
}

bool cli_plugin_folder(char out[PATH_MAX]) {
    return machine_beside_program("../" PLUGIN_FOLDER, out);
}

const char *cli_cost(void) {
    static char text[64];
    snprintf(text, sizeof text, "%.2f s, peak memory %.0f MB",
             machine_seconds() - cli.start_seconds, (double)machine_peak_bytes() / 1e6);
    return text;
}

int cli_finish(bool ok, const Error *error) {
    cli_end_messages(ok ? NULL : error);
    cli_close_outputs();
    arena_free(&cli.arena);
    arena_free(&cli.lists_arena);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
