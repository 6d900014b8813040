#include "base/machine.h"
#include "pack/info.h"
#include "pack/pack.h"
#include "tools/cli.h"
#include "tools/progress_bar.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char HELP[] =
    "Usage: dppack INPUT... -o packed.h5 [options]\n"
    "       dppack info packed.h5 [--json FILE]\n"
    "\n"
    "Packs the DeePMD systems under each INPUT folder into one compressed HDF5 file that\n"
    "DeePMD-kit trains from. 'dppack info' describes a pack.\n"
    "\n"
    "  -o, --output FILE       the pack to write\n"
    "      --compression NAME  zstd (default), gzip (DeePMD-kit needs no plug-in) or none\n"
    "      --json FILE         with info: write JSON; '-' puts it in place of the text\n";

enum { OPTION_COMPRESSION = OPTION_FIRST_FREE, OPTION_JSON };

static bool describe(const char *path, const char *json_name, Error *error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return FAIL(error, "%s: %m", path);
    if (!S_ISREG(status.st_mode))
        return FAIL(error, "%s: expected a pack, which is a file", path);
    PackFile pack;
    bool ok = pack_file_open(&pack, path, NULL, error);
    Output *json = ok ? cli_open_output(json_name, error) : NULL;
    if (json && json->stream != stdout)
        pack_info_write_text(&pack, stdout);
    ok = json && (!json->stream || pack_info_write_json(&pack, json->stream, error));
    pack_file_close(&pack);
    return ok && cli_commit_outputs(error);
}

static void say_how_to_train(void) {
    char folder[PATH_MAX];
    if (machine_beside_program("../lib/plugin", folder))
        cli_say("for DeePMD-kit to read zstd: export HDF5_PLUGIN_PATH='%s'", folder);
}

static bool pack(PackOptions *options, const char *name, Error *error) {
    PackTotals totals;
    Output *output = cli_start_budget(error) ? cli_open_output(name, error) : NULL;
    options->progress = progress_bar_start(cli.program, cli.quiet);
    if (!output || !pack_systems(options, output, &totals, error) || !cli_commit_outputs(error))
        return false;
    struct stat status = {0};
    stat(name, &status);
    cli_say("wrote %s, %.1f MB (systems: %" PRId64 ", frames: %" PRId64 ", atoms: %" PRId64
            ", types: %d, groups: %d) in %s",
            name, (double)status.st_size / 1e6, totals.systems, totals.frames, totals.atoms,
            totals.types, totals.groups, cli_cost());
    if (options->compression == COMPRESSION_ZSTD)
        say_how_to_train();
    return true;
}

int main(int argc, char **argv) {
    static const struct option OPTIONS[] = {
        {"output", required_argument, NULL, 'o'},
        {"compression", required_argument, NULL, OPTION_COMPRESSION},
        {"json", required_argument, NULL, OPTION_JSON},
        COMMON_OPTIONS};
    cli_start("dppack", HELP);
    PackOptions options = {.compression = COMPRESSION_ZSTD};
    const char *output = NULL;
    const char *json = NULL;
    for (int option; (option = cli_next_option(argc, argv, "o:" COMMON_LETTERS, OPTIONS)) != -1;) {
        if (option == 'o')
            output = optarg;
        else if (option == OPTION_JSON)
            json = optarg;
        else if (!compression_from_name(optarg, &options.compression))
            cli_usage_error("--compression takes zstd, gzip or none, not '%s'", optarg);
    }
    char **words = argv + optind;
    int count = argc - optind;
    Error error;
    if (count > 0 && strcmp(words[0], "info") == 0) {
        if (count != 2 || output)
            cli_usage_error("info takes one pack, and no -o");
        return cli_finish(describe(words[1], json, &error), &error);
    }
    if (count == 0)
        cli_usage_error("name at least one folder of systems");
    if (!output)
        cli_usage_error("name the pack to write with -o");
    if (json)
        cli_usage_error("--json goes with 'dppack info'");
    options.data = cli_reader_options(words, count);
    return cli_finish(pack(&options, output, &error), &error);
}
