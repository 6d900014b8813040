#include "tools/cli/outputs.h"

#include "base/files/files.h"
#include "base/util.h"
#include "formats/data/deepmd/command_files.h"
#include "formats/data/selection/inputs.h"
#include "formats/model/model_file.h"
#include "tools/cli/cli.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_OUTPUTS = 256 };

// The file that an output would replace.
typedef struct {
    const char *name; // NULL if there is none
    struct stat status;
    char path[PATH_MAX];
    bool is_same_kind; // a model for a model, or a pack for a pack
    bool is_ours;      // that, or what such an output looks like
} Replaced;

static Output outputs[MAX_OUTPUTS];
static Replaced replaced[MAX_OUTPUTS];
static int output_count;
static const char **inputs;
static int input_count;

static void remove_partial_outputs(int number) {
    for (Output *output = outputs; output < outputs + MAX_OUTPUTS; output++)
        if (output->temporary[0]) {
            output_drop_set_aside(output); // NOLINT(bugprone-signal-handler): it only unlinks
            unlink(output->temporary);
        }
    signal(number, SIG_DFL);
    raise(number);
}

void cli_guard_outputs(void) {
    static const int FATAL_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (int i = 0; i < COUNT_OF(FATAL_SIGNALS); i++)
        if (signal(FATAL_SIGNALS[i], remove_partial_outputs) == SIG_IGN)
            signal(FATAL_SIGNALS[i], SIG_IGN); // as under nohup
    signal(SIGXFSZ, SIG_IGN);                  // the write then fails, and says why
}

static OutputKind kind_of_file(const char *path) {
    DataKind kind = DATA_FOLDER;
    Error ignored;
    if (model_file_format(path) != FORMAT_NONE)
        return OUTPUT_MODEL;
    if (!input_identify(path, NULL, &kind, &(int64_t){0}, &ignored))
        return OUTPUT_RESULT;
    return kind == DATA_PACK ? OUTPUT_PACK : kind == DATA_HDF5 ? OUTPUT_STATISTICS : OUTPUT_RESULT;
}

static bool starts_as_a_result(const char *path) {
    static const char *const STARTS[] = {
        "{\n \"version\"", "{\"version\"",    "{\n \"format_version\"",
        "system,frame,",   "<!doctype html>", "# Systems, and",
        "DPSTATE\n"};
    char start[32] = "";
    FILE *file = fopen(path, "re");
    bool found = false;
    if (file && fread(start, 1, sizeof start - 1, file))
        for (int i = 0; i < COUNT_OF(STARTS); i++)
            found |= strncmp(start, STARTS[i], strlen(STARTS[i])) == 0;
    if (file)
        fclose(file);
    return found;
}

static bool is_prepared_input(const char *path) {
    Arena arena = {.budget = &cli.budget};
    Error ignored;
    const char *text = file_read_all(path, GIB, &arena, &(size_t){0}, &ignored);
    bool found = text && strstr(text, "\"stat_file_mode\": \"read\"");
    arena_free(&arena);
    return found;
}

static bool has_beside(const char *path, const char *name) {
    char beside[PATH_MAX + 32];
    snprintf(beside, sizeof beside, "%.*s/%s", (int)(strrchr(path, '/') - path), path, name);
    return access(beside, F_OK) == 0;
}

// A link in an input's folder can lead to a system anywhere.
static bool is_part_of_system(const char *path) {
    const char *name = strrchr(path, '/') + 1, *ending = strrchr(name, '.');
    if (ending && strcmp(ending, ".npy") == 0)
        return has_beside(path, "../type.raw");
    return strcmp(name, "data.mdb") == 0 ||
           ((strcmp(name, "nopbc") == 0 || (ending && strcmp(ending, ".raw") == 0)) &&
            has_beside(path, "type.raw"));
}

static bool examine(const char *name, OutputKind kind, Replaced *file, Error *error) {
    *file = (Replaced){0};
    if (!name || strcmp(name, "-") == 0 || strcmp(name, "/dev/stdout") == 0 ||
        stat(name, &file->status) != 0 || !S_ISREG(file->status.st_mode) ||
        !realpath(name, file->path))
        return true;
    const OutputKind found = kind_of_file(name);
    const bool is_kept = found == OUTPUT_MODEL || found == OUTPUT_PACK;
    file->name = name;
    file->is_same_kind = is_kept && found == kind;
    file->is_ours = kind == OUTPUT_TRAINING_INPUT ? is_prepared_input(name)
                    : kind == OUTPUT_RESULT       ? starts_as_a_result(name)
                                                  : found == kind;
    if (is_kept && found != kind)
        return FAIL(error, "%s is a %s, which only another may replace", name,
                    found == OUTPUT_MODEL ? "model" : "pack");
    return !is_part_of_system(file->path) ||
           FAIL(error, "%s holds training data, which no output may replace", name);
}

static bool check_against(const Replaced *file, const char *input, Error *error) {
    struct stat status;
    char folder[PATH_MAX];
    if (!file->name || stat(input, &status) != 0)
        return true;
    if (status.st_dev == file->status.st_dev && status.st_ino == file->status.st_ino)
        return file->is_same_kind ||
               FAIL(error, "%s is an input of this run, which no output may replace", file->name);
    if (file->is_ours || !S_ISDIR(status.st_mode) || !realpath(input, folder))
        return true;
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(file->path, folder, length) != 0 || file->path[length] != '/' ||
           FAIL(error, "%s lies in the input %s and is no earlier output, so it is not replaced",
                file->name, input);
}

static bool check_replacing(const char *name, OutputKind kind, Replaced *file, Error *error) {
    bool ok = examine(name, kind, file, error);
    for (int i = 0; ok && file->name && i < input_count; i++)
        ok = check_against(file, inputs[i], error);
    return ok;
}

bool cli_protect_input(const char *path, Error *error) {
    for (int i = 0; i < output_count; i++)
        if (!check_against(&replaced[i], path, error))
            return false;
    return ARENA_PUSH(&cli.lists_arena, inputs, input_count, path, error);
}

Output *cli_open_output(const char *name, OutputKind kind, Error *error) {
    if (output_count == MAX_OUTPUTS) {
        error_set(error, "more than %d output files", MAX_OUTPUTS);
        return NULL;
    }
    Output *output = &outputs[output_count];
    if (!check_replacing(name, kind, &replaced[output_count++], error) ||
        !output_open(output, name, cli.force, error) ||
        (name && !command_files_add_output(name, &cli.budget, error)))
        return NULL;
    for (const Output *other = outputs; name && other < output; other++)
        if (other->name && (strcmp(other->name, name) == 0 || output_same_target(other, output) ||
                            (other->stream == stdout && output->stream == stdout))) {
            error_set(error, "two outputs cannot both go to %s", name);
            return NULL;
        }
    return output;
}

bool cli_check_own_file(const char *option, const char *path, Error *error) {
    for (int i = 0; i < output_count; i++)
        if (output_goes_to(&outputs[i], path))
            return FAIL(error, "%s is an output too; %s needs a file of its own", path, option);
    Replaced file;
    return check_replacing(path, OUTPUT_RESULT, &file, error);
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

void cli_close_outputs(void) {
    for (int i = 0; i < output_count; i++)
        output_close(&outputs[i]);
}
