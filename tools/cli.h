// What the two programs share: common options, messages, outputs and the way they end.
#pragma once

#include "base/names.h"
#include "base/output.h"
#include "formats/reader.h"

#include <getopt.h>
#include <jansson.h>
#include <limits.h>

enum { EXIT_USAGE = 2 };

// Codes of long options without a letter. A program's own start at OPTION_FIRST_FREE.
enum {
    OPTION_MEMORY = 256,
    OPTION_VERSION,
    OPTION_TYPE_MAP,
    OPTION_FILES_FROM,
    OPTION_INCLUDE,
    OPTION_EXCLUDE,
    OPTION_EXCLUDE_FROM,
    OPTION_SKIP_BAD,
    OPTION_MIN_DISTANCE,
    OPTION_XYZ_KEY, // and one more for each XyzLabel
    OPTION_XYZ_UNIT = OPTION_XYZ_KEY + XYZ_LABEL_COUNT,
    OPTION_FIRST_FREE = OPTION_XYZ_UNIT + XYZ_UNIT_COUNT
};

#define COMMON_LETTERS "j:fqvh"
// clang-format off
#define COMMON_OPTIONS                                                                             \
    {"threads", required_argument, NULL, 'j'},                                                     \
    {"memory", required_argument, NULL, OPTION_MEMORY},                                            \
    {"type-map", required_argument, NULL, OPTION_TYPE_MAP},                                        \
    {"files-from", required_argument, NULL, OPTION_FILES_FROM},                                    \
    {"include", required_argument, NULL, OPTION_INCLUDE},                                          \
    {"exclude", required_argument, NULL, OPTION_EXCLUDE},                                          \
    {"exclude-from", required_argument, NULL, OPTION_EXCLUDE_FROM},                                \
    {"skip-bad", no_argument, NULL, OPTION_SKIP_BAD},                                              \
    {"energy-key", required_argument, NULL, OPTION_XYZ_KEY + XYZ_ENERGY},                          \
    {"forces-key", required_argument, NULL, OPTION_XYZ_KEY + XYZ_FORCES},                          \
    {"virial-key", required_argument, NULL, OPTION_XYZ_KEY + XYZ_VIRIAL},                          \
    {"stress-key", required_argument, NULL, OPTION_XYZ_KEY + XYZ_STRESS},                          \
    {"energy-unit", required_argument, NULL, OPTION_XYZ_UNIT + XYZ_ENERGY_UNIT},                   \
    {"force-unit", required_argument, NULL, OPTION_XYZ_UNIT + XYZ_FORCE_UNIT},                     \
    {"stress-unit", required_argument, NULL, OPTION_XYZ_UNIT + XYZ_STRESS_UNIT},                   \
    {"min-distance", required_argument, NULL, OPTION_MIN_DISTANCE},                                \
    {"force", no_argument, NULL, 'f'},                                                             \
    {"quiet", no_argument, NULL, 'q'},                                                             \
    {"verbose", no_argument, NULL, 'v'},                                                           \
    {"help", no_argument, NULL, 'h'},                                                              \
    {"version", no_argument, NULL, OPTION_VERSION},                                                \
    {0}
// clang-format on

typedef struct {
    const char *program, *help;
    int threads;
    size_t memory; // 0 unless given
    bool force, quiet, verbose;
    Arena arena;
    Names type_map;
    Budget budget;
    double start_seconds;
    int64_t skipped;

    Selection selection;
    const char *xyz_keys[XYZ_LABEL_COUNT], *xyz_units[XYZ_UNIT_COUNT];
    double min_distance;
    bool skip_bad;
    char **lists; // of --files-from
    int list_count;
    Names broken, warnings; // the messages so far
} Cli;

extern Cli cli;

// `help` lists the program's own options; the common ones are added.
void cli_start(const char *program, const char *help);

// As getopt_long, but handles the common options and wrong usage itself. In the end, the file of
// each --files-from stands among the operands, last, in the place of the inputs that it lists.
int cli_next_option(int argc, char **argv, const char *letters, const struct option *options);

_Noreturn void cli_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
size_t cli_parse_size(const char *option, const char *text);
void cli_parse_part(const char *text, int most, int *number, int *count);

// Sets the budget's limit and charges what the process already holds.
bool cli_start_budget(Error *error);

// Whether --include, --exclude or --exclude-from leaves anything out.
bool cli_is_selective(void);

// Resolves lists and FILE#/GROUP, and exits if a list cannot be used.
ReaderOptions cli_reader_options(char **inputs, int count);

// Opens an output that an interrupt or cli_finish removes again unless it was committed. The
// result is never NULL unless this fails; with a NULL name it is an output that does nothing.
Output *cli_open_output(const char *name, Error *error);

// Whether an open output would replace this file.
bool cli_writes_to(const char *path);

// Syncs all outputs, then commits them.
bool cli_commit_outputs(Error *error);

// A line on standard error, unless -q was given.
void cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Printed even with -q, once, and kept for the JSON and the report.
void cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

// The warnings so far, as a list of texts. A new reference; NULL when memory runs out.
json_t *cli_warnings_json(void);

// The word as a shell needs it. It lasts until cli_finish.
const char *cli_quoted(const char *word);

// Fails if an output, now or later, would replace this file or one in this folder.
bool cli_protect_input(const char *path, Error *error);

// The folder of the zstd plug-in for HDF5. False if it is not there.
bool cli_plugin_folder(char out[PATH_MAX]);

// "1.2 s, peak memory 40 MB"
const char *cli_cost(void);

// Reports the error unless `ok`, cleans up, and returns the exit status.
int cli_finish(bool ok, const Error *error);
