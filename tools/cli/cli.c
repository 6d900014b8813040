#include "tools/cli/cli.h"

#include "base/machine.h"
#include "base/text.h"
#include "tools/cli/budget.h"

#include <stdarg.h>
#include <stdlib.h>

enum { MAX_THREADS = 1024 };

Cli cli;

static const CommandLine *command_line;

static void parse_threads(const Option *option, char *text) {
    uint64_t threads = 0;
    option_integer(
        &(Option){.name = option->name, .value = &threads, .least = 1, .most = MAX_THREADS}, text);
    cli.threads = (int)threads;
}

static void print_version(const Option *option, char *text) {
    (void)option, (void)text;
    printf("%s %s\n", cli.program, PROJECT_VERSION);
    exit(EXIT_SUCCESS);
}

static void print_help(const Option *option, char *text);

static Option GENERAL_OPTIONS[] = {
    {.name = "threads",
     .letter = 'j',
     .argument = "N",
     .help = "worker threads (default: all the cores allowed)",
     .parse = parse_threads},
    {.name = "memory",
     .argument = "SIZE",
     .help = "hard cap on host memory, such as 512M or 4G",
     .parse = option_size,
     .value = &cli.memory},
    {.name = "force",
     .letter = 'f',
     .help = "overwrite output files",
     .parse = option_flag,
     .value = &cli.force},
    {.name = "quiet",
     .letter = 'q',
     .help = "no progress and no closing line",
     .parse = option_flag,
     .value = &cli.quiet},
    {.name = "verbose",
     .letter = 'v',
     .help = "more detail",
     .parse = option_flag,
     .value = &cli.verbose},
    {.name = "help", .letter = 'h', .help = "this text", .parse = print_help},
    {.name = "version", .help = "the version", .parse = print_version},
    {0}};

static void print_table(const Option *table) {
    for (; table && table->name; table++)
        option_print_help(table);
}

// Empty lines part the usage, the description and the options, for packaging/help_to_man.awk.
static void print_help(const Option *option, char *text) {
    (void)option, (void)text;
    printf("Usage: %s\n%s\n", command_line->usage, command_line->description);
    print_table(command_line->shown_options ? command_line->shown_options : command_line->options);
    print_table(command_line->shown_options ? NULL : command_line->more_options);
    print_table(DATA_OPTIONS);
    print_table(GENERAL_OPTIONS);
    printf("\nExit status: 0 done, 1 failed, 2 wrong usage.\n");
    exit(EXIT_SUCCESS);
}

void cli_start(const char *program) {
    cli = (Cli){.program = program,
                .threads = machine_cores(),
                .lists_arena.budget = &cli.budget,
                .budget = {.kind = "host", .option = "--memory", .limit = SIZE_MAX / 2},
                .start_seconds = machine_seconds()};
    cli_guard_outputs();
    // It would overrule our choice, and HDF5's lock then meets the one on our temporary file.
    unsetenv("HDF5_USE_FILE_LOCKING");
}

Words cli_parse(const CommandLine *line, int argc, char **argv) {
    Option *none = (Option[]){{0}};
    Option *tables[] = {line->options, line->more_options ? line->more_options : none, DATA_OPTIONS,
                        GENERAL_OPTIONS, NULL};
    Error error;
    command_line = line;
    argv[0] = (char *)cli.program; // for getopt's own messages
    Words operands = options_parse(tables, argc, argv);
    // Lists can be long, so they are read once the cap is known.
    if (!host_budget_start(&cli.budget, cli.memory, &error) ||
        !data_options_finish(&operands, &error))
        exit(cli_finish(false, &error));
    return operands;
}

void cli_exit_with_hint(void) {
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
    cli_exit_with_hint();
}

bool cli_start_budget(Error *error) {
    return host_budget_update(&cli.budget, error);
}

const char *cli_quoted(const char *word) {
    Error ignored;
    const char *quoted = text_quote_for_shell(word, &cli.arena, &ignored);
    return quoted ? quoted : "...";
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
