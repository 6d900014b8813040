#include "tools/cli.h"

#include "base/json.h"
#include "base/machine.h"
#include "base/text.h"
#include "base/util.h"
#include "formats/systems/type_files.h"
#include "tools/progress_bar.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_THREADS = 1024, MAX_OUTPUTS = 256, SKIPPED_SHOWN = 5 };

// Code of the libraries that is paged in later, their own allocations, and thread stacks.
#define UNCOUNTED_BYTES (8 * MIB)

static const char COMMON_HELP[] =
    "      --type-map A,B,...  names for the types of systems that have no type_map.raw\n"
    "      --files-from FILE   more inputs, one a line; '-' is standard input\n"
    "      --include PATTERN   read only systems whose path matches; may be repeated\n"
    "      --exclude PATTERN   leave out systems whose path matches; may be repeated\n"
    "      --exclude-from FILE leave out what its lines name: SYSTEM, or SYSTEM<tab>FRAME\n"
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

static Output outputs[MAX_OUTPUTS];
static int output_count;
static Arena message_arena; // apart from cli.arena, since workers report broken systems

static void remove_partial_outputs(int number) {
    for (Output *output = outputs; output < outputs + MAX_OUTPUTS; output++)
        if (output->temporary[0]) {
            output_drop_pieces(output); // NOLINT(bugprone-signal-handler): it only unlinks
            unlink(output->temporary);
        }
    signal(number, SIG_DFL);
    raise(number);
}

void cli_start(const char *program, const char *help) {
    static const int FATAL_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    cli = (Cli){.program = program,
                .help = help,
                .threads = machine_cores(),
                .type_map.arena = &cli.arena,
                .selection.paths.arena = &cli.arena,
                .broken.arena = &message_arena,
                .warnings.arena = &message_arena,
                .start_seconds = machine_seconds()};
    for (int i = 0; i < COUNT_OF(FATAL_SIGNALS); i++)
        if (signal(FATAL_SIGNALS[i], remove_partial_outputs) == SIG_IGN)
            signal(FATAL_SIGNALS[i], SIG_IGN); // as under nohup
    signal(SIGXFSZ, SIG_IGN);                  // the write then fails, and says why
}

static void print_line(const char *label, const char *text) {
    flockfile(stderr);
    progress_bar_clear();
    fprintf(stderr, "%s: %s", cli.program, label);
    text_write_printable(stderr, text);
    fputc('\n', stderr);
    funlockfile(stderr);
}

static void print_formatted(const char *format, va_list arguments) {
    char text[4096];
    vsnprintf(text, sizeof text, format, arguments);
    print_line("", text);
}

void cli_say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!cli.quiet)
        print_formatted(format, arguments);
    va_end(arguments);
}

static _Noreturn void exit_with_hint(void) {
    fprintf(stderr, "Try '%s --help'.\n", cli.program);
    exit(EXIT_USAGE);
}

void cli_usage_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_formatted(format, arguments);
    va_end(arguments);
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
    case OPTION_EXCLUDE_FROM: return selection_exclude_from(&cli.selection, optarg, error);
    case OPTION_SKIP_BAD: cli.skip_bad = true; return true;
    case OPTION_MIN_DISTANCE:
        if (!text_to_number(optarg, &cli.min_distance) || cli.min_distance < 0 ||
            cli.min_distance > 100)
            cli_usage_error("--min-distance takes a length from 0 to 100, not '%s'", optarg);
        return true;
    default:
        *(option < OPTION_XYZ_UNIT ? &cli.xyz_keys[option - OPTION_XYZ_KEY]
                                   : &cli.xyz_units[option - OPTION_XYZ_UNIT]) = optarg;
        return true;
    }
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
        case -1: append_lists(argc, argv); return option;
        default:
            if (option < OPTION_FILES_FROM || option >= OPTION_FIRST_FREE)
                return option;
            if (!parse_data_option(option, &error))
                exit(cli_finish(false, &error));
        }
    }
}

bool cli_start_budget(Error *error) {
    cli.budget = (Budget){.kind = "host",
                          .option = "--memory",
                          .limit = cli.memory ? cli.memory : machine_memory() / 10 * 9};
    return budget_charge(&cli.budget, machine_resident_bytes() + UNCOUNTED_BYTES, error);
}

// Shown even with -q: someone may be about to delete the folders.
static void report_skipped(void *context, const char *message) {
    (void)context;
    if (++cli.skipped <= SKIPPED_SHOWN || cli.verbose)
        print_line("left out ", message);
}

// Some commands read their inputs twice.
static bool is_new(Names *said, const char *message) {
    Error ignored; // at worst, the message comes again
    int known = said->count, index = names_add(said, message, &ignored);
    return index < 0 || index == known;
}

static void report_broken(void *context, const char *message) {
    (void)context;
    if (is_new(&cli.broken, message))
        print_line(cli.skip_bad ? "left out as broken: " : "error: ", message);
}

static void report_warning(void *context, const char *message) {
    (void)context;
    if (is_new(&cli.warnings, message))
        print_line("warning: ", message);
}

void cli_warn(const char *format, ...) {
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    report_warning(NULL, text);
}

json_t *cli_warnings_json(void) {
    json_t *list = json_array();
    for (int i = 0; i < cli.warnings.count; i++)
        list = json_appended(list, json_text(cli.warnings.names[i].text));
    return list;
}

const char *cli_quoted(const char *word) {
    Error ignored;
    const char *quoted = text_quote_for_shell(word, &cli.arena, &ignored);
    return quoted ? quoted : "...";
}

bool cli_protect_input(const char *path, Error *error) {
    return !cli_writes_to(path) || FAIL(error, "an output would replace %s, an input", path);
}

static bool is_list(const char *word) {
    for (int i = 0; i < cli.list_count; i++)
        if (cli.lists[i] == word)
            return true;
    return false;
}

bool cli_is_selective(void) {
    return cli.selection.pattern_count || cli.selection.paths.count;
}

ReaderOptions cli_reader_options(char **inputs, int count) {
    Inputs all = {.arena = &cli.arena};
    Error error;
    for (int i = 0; i < count; i++)
        if (!(is_list(inputs[i]) ? inputs_add_list : inputs_add)(&all, inputs[i], &error))
            exit(cli_finish(false, &error));
    ReaderOptions options = {.inputs = all.paths,
                             .input_count = all.count,
                             .type_map = &cli.type_map,
                             .threads = cli.threads,
                             .budget = &cli.budget,
                             .skipped = report_skipped,
                             .parts = all.parts,
                             .selection = cli_is_selective() ? &cli.selection : NULL,
                             .min_distance = cli.min_distance,
                             .skip_bad = cli.skip_bad,
                             .broken = report_broken,
                             .warn = report_warning};
    memcpy(options.xyz_keys, cli.xyz_keys, sizeof cli.xyz_keys);
    memcpy(options.xyz_units, cli.xyz_units, sizeof cli.xyz_units);
    return options;
}

Output *cli_open_output(const char *name, Error *error) {
    for (int i = 0; name && i < output_count; i++)
        if (outputs[i].name && strcmp(outputs[i].name, name) == 0) {
            error_set(error, "two outputs cannot both go to %s", name);
            return NULL;
        }
    if (output_count == MAX_OUTPUTS) {
        error_set(error, "more than %d output files", MAX_OUTPUTS);
        return NULL;
    }
    Output *output = &outputs[output_count++];
    return output_open(output, name, cli.force, error) ? output : NULL;
}

bool cli_writes_to(const char *path) {
    struct stat file, other;
    for (int i = 0; i < output_count && stat(path, &file) == 0; i++)
        if (outputs[i].name && stat(outputs[i].name, &other) == 0 && file.st_dev == other.st_dev &&
            file.st_ino == other.st_ino)
            return true;
    return false;
}

bool cli_commit_outputs(Error *error) {
    if (fflush(stdout) != 0 || ferror(stdout))
        return FAIL(error, "cannot write to standard output");
    for (int i = 0; i < output_count; i++)
        if (!output_sync(&outputs[i], error))
            return false;
    for (int i = 0; i < output_count; i++)
        if (!output_commit(&outputs[i], error))
            return false;
    return true;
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
    if (cli.skipped > SKIPPED_SHOWN && !cli.verbose) {
        char text[64];
        snprintf(text, sizeof text, "%" PRId64 " files in all; -v lists them", cli.skipped);
        print_line("left out ", text);
    }
    char text[1024];
    if (ok && selection_find_unused(&cli.selection, text, sizeof text))
        report_warning(NULL, text);
    if (!ok && (cli.skip_bad || names_find(&cli.broken, error->message) < 0))
        print_line("error: ", error->message);
    snprintf(text, sizeof text, cli.skip_bad ? "%d" : "%d; --skip-bad leaves them out",
             cli.broken.count);
    if (cli.broken.count > 1)
        print_line(cli.skip_bad ? "broken systems left out: " : "broken systems: ", text);
    for (int i = 0; i < output_count; i++)
        output_close(&outputs[i]);
    arena_free(&cli.arena);
    arena_free(&message_arena);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
