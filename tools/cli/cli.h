// How both programs start and end, and the options that say how they run.
#pragma once

#include "tools/cli/data_options.h"
#include "tools/cli/messages.h"
#include "tools/cli/outputs.h"

#include <limits.h>

enum { EXIT_USAGE = 2 };

typedef struct {
    const char *program;
    int threads;
    size_t memory; // 0 unless given
    bool force, quiet, verbose;
    Arena arena, lists_arena; // the second is charged to the budget
    Budget budget;
    double start_seconds;
} Cli;

extern Cli cli;

typedef struct {
    const char *usage, *description; // whole lines
    Option *options, *more_options;  // the second may be NULL; those of both programs are added
    const Option *shown_options;     // what --help lists in place of those two; may be NULL
} CommandLine;

// This comes first.
void cli_start(const char *program);

// Sets the options' values, starts the budget, and returns the operands. It exits on wrong usage
// and after --help.
Words cli_parse(const CommandLine *line, int argc, char **argv);

_Noreturn void cli_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void cli_exit_with_hint(void);

// Charges the budget with what the process has come to hold.
bool cli_start_budget(Error *error);

// The word as a shell needs it. It lasts until cli_finish.
const char *cli_quoted(const char *word);

// The folder of the zstd plug-in for HDF5. False if it is not there.
bool cli_plugin_folder(char out[PATH_MAX]);

// "1.2 s, peak memory 40 MB"
const char *cli_cost(void);

// Reports the error unless `ok`, cleans up, and returns the exit status.
int cli_finish(bool ok, const Error *error);
