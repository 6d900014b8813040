// What the two programs share: common options, and the way they start and end.
#pragma once

#include "base/names.h"
#include "formats/reader.h"
#include "tools/messages.h"
#include "tools/outputs.h"

#include <getopt.h>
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
    Arena arena, lists_arena; // the second is charged to the budget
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
    char **exclusion_lists;
    int exclusion_list_count;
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

// Charges the budget with what the process has come to hold.
bool cli_start_budget(Error *error);

// Whether --include, --exclude or --exclude-from leaves anything out.
bool cli_is_selective(void);

// Resolves lists and FILE#/GROUP, and exits if a list cannot be used.
ReaderOptions cli_reader_options(char **inputs, int count);

// The word as a shell needs it. It lasts until cli_finish.
const char *cli_quoted(const char *word);

// The folder of the zstd plug-in for HDF5. False if it is not there.
bool cli_plugin_folder(char out[PATH_MAX]);

// "1.2 s, peak memory 40 MB"
const char *cli_cost(void);

// Reports the error unless `ok`, cleans up, and returns the exit status.
int cli_finish(bool ok, const Error *error);
