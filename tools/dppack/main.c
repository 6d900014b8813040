#include "base/util.h"
#include "tools/cli/cli.h"
#include "tools/dppack/commands.h"

#include <string.h>

static const char USAGE[] =
    "dppack INPUT... -o packed.h5 [options]\n"
    "       dppack info    packed.h5 [--json FILE] [--frames]\n"
    "       dppack verify  packed.h5 [--against INPUT]... [--allow-left-out]\n"
    "       dppack unpack  packed.h5 -o PATH [--format npy|mixed|lmdb|extxyz]\n"
    "       dppack split   packed.h5 --fraction 0.05 -o train.h5 --valid valid.h5\n"
    "                      [--by system|frame] [--seed N]\n"
    "       dppack overlap train.h5 [valid.h5] [--json FILE]\n"
    "       dppack join    PART... -o packed.h5\n";

static const char DESCRIPTION[] =
    "Packs the DeePMD systems of each INPUT into one compressed HDF5 file that DeePMD-kit\n"
    "trains from. The other commands describe a pack, check it, give its data back, split it\n"
    "for validation, and list frames that repeat within it or are shared by two.\n";

// The commands, as bits of Option.commands.
enum { PACK = 1, INFO = 2, VERIFY = 4, UNPACK = 8, SPLIT = 16, JOIN = 32, OVERLAP = 64 };

typedef struct {
    const char *name;
    unsigned bit;
    bool (*run)(Request *request, Error *error);
    int most_operands;
} PackCommand;

// The first is the default, and its name is only for messages.
static const PackCommand COMMANDS[] = {
    {.name = "packing", .bit = PACK, .run = command_pack, .most_operands = INT_MAX},
    {.name = "info", .bit = INFO, .run = command_info, .most_operands = 1},
    {.name = "verify", .bit = VERIFY, .run = command_verify, .most_operands = 1},
    {.name = "unpack", .bit = UNPACK, .run = command_unpack, .most_operands = 1},
    {.name = "split", .bit = SPLIT, .run = command_split, .most_operands = 1},
    {.name = "join", .bit = JOIN, .run = command_join, .most_operands = INT_MAX},
    {.name = "overlap", .bit = OVERLAP, .run = command_overlap, .most_operands = 2},
};

static const UnpackFormat FORMATS[] = {{.name = "npy", .is_folder = true, .unpack = unpack_tree},
                                       {.name = "mixed", .is_folder = true, .unpack = unpack_mixed},
                                       {.name = "lmdb", .is_folder = true, .unpack = unpack_lmdb},
                                       {.name = "extxyz", .unpack = unpack_extxyz}};

static Request request = {.pack = {.compression = COMPRESSION_ZSTD, .shard_bytes = 4 * GIB},
                          .split.fraction = 0.05};
static const char *compression, *layout, *format = "npy", *split_by = "system";
static PartNumber part;

static Option OPTIONS[] = {
    {.name = "output",
     .letter = 'o',
     .argument = "PATH",
     .help = "what to write",
     .parse = option_text,
     .value = &request.output,
     .commands = PACK | UNPACK | SPLIT | JOIN},
    {.name = "compression",
     .argument = "zstd|gzip|none",
     .help = "default: zstd; with gzip, DeePMD-kit needs no plug-in",
     .parse = option_choice,
     .value = &compression,
     .commands = PACK | SPLIT},
    {.name = "shard-size",
     .argument = "SIZE",
     .help = "a larger pack becomes shards and a manifest (default: 4G)",
     .parse = option_size,
     .value = &request.pack.shard_bytes,
     .commands = PACK | SPLIT},
    {.name = "layout",
     .argument = "mixed|standard",
     .help = "mixed (default) groups systems; standard keeps each apart",
     .parse = option_choice,
     .value = &layout,
     .commands = PACK | SPLIT},
    {.name = "dedup",
     .help = "drop frames that repeat an earlier one, labels included",
     .parse = option_flag,
     .value = &request.dedup,
     .commands = PACK},
    {.name = "part",
     .argument = "I/N",
     .help = "pack share I of N, from 1; join makes the shares one pack",
     .parse = option_part,
     .value = &part,
     .most = MAX_PARTS,
     .commands = PACK},
    {.name = "json",
     .argument = "FILE",
     .help = "write JSON; '-' puts it in place of the text",
     .parse = option_text,
     .value = &request.json,
     .commands = INFO | OVERLAP},
    {.name = "frames",
     .help = "list the source of each row of each group, as CSV",
     .parse = option_flag,
     .value = &request.frames,
     .commands = INFO},
    {.name = "against",
     .argument = "INPUT",
     .help = "also compare with the sources; once for each input",
     .parse = option_texts,
     .value = &request.against,
     .commands = VERIFY},
    {.name = "allow-left-out",
     .help = "with --against: accept that the sources hold more than the pack",
     .parse = option_flag,
     .value = &request.allow_left_out,
     .commands = VERIFY},
    {.name = "format",
     .argument = "npy|mixed|lmdb|extxyz",
     .help = "npy (default) restores the original tree",
     .parse = option_choice,
     .value = &format,
     .commands = UNPACK},
    {.name = "fraction",
     .argument = "X",
     .help = "the share of the frames that goes to --valid (default: 0.05)",
     .parse = option_fraction,
     .value = &request.split.fraction,
     .commands = SPLIT},
    {.name = "valid",
     .argument = "FILE",
     .help = "the validation pack that split writes",
     .parse = option_text,
     .value = &request.valid,
     .commands = SPLIT},
    {.name = "by",
     .argument = "system|frame",
     .help = "system (default) keeps each system on one side",
     .parse = option_choice,
     .value = &split_by,
     .commands = SPLIT},
    {.name = "seed",
     .argument = "N",
     .help = "chooses the split (default: 0)",
     .parse = option_integer,
     .value = &request.split.seed,
     .most = UINT64_MAX,
     .commands = SPLIT},
    {0}};

static void apply_choices(void) {
    request.has_compression =
        compression && compression_from_name(compression, &request.pack.compression);
    request.has_layout = layout && layout_from_name(layout, &request.pack.layout);
    request.split.by_frame = strcmp(split_by, "frame") == 0;
    request.pack.part = (PartInfo){.number = part.number, .count = part.count};
    for (int i = 0; i < COUNT_OF(FORMATS); i++)
        if (strcmp(format, FORMATS[i].name) == 0)
            request.format = &FORMATS[i];
}

static const PackCommand *take_command(Words *operands) {
    for (int i = 1; operands->count > 0 && i < COUNT_OF(COMMANDS); i++)
        if (strcmp(operands->items[0], COMMANDS[i].name) == 0) {
            operands->items++;
            operands->count--;
            return &COMMANDS[i];
        }
    return COMMANDS;
}

static void check_usage(const PackCommand *command) {
    const int operands = request.operands.count;
    for (const Option *option = OPTIONS; option->name; option++)
        if (option->given && !(option->commands & command->bit))
            cli_usage_error("--%s does not go with %s", option->name, command->name);
    if (command->bit != PACK && !request.against.count &&
        (data_options_select() || data_options.skip_bad || data_options.min_distance))
        cli_usage_error("%s takes a whole pack; pack the chosen systems first", command->name);
    if (request.allow_left_out && !request.against.count)
        cli_usage_error("--allow-left-out goes with --against");
    if (command->bit == PACK && operands == 0)
        cli_usage_error("name at least one folder of systems");
    if (operands == 0 || operands > command->most_operands)
        cli_usage_error("%s takes one pack%s", command->name,
                        command->most_operands == 1   ? ""
                        : command->most_operands == 2 ? " or two"
                                                      : " or more");
    if ((options_find(OPTIONS, "output")->commands & command->bit) &&
        (!request.output || !*request.output))
        cli_usage_error("name what to write with -o");
    if (command->bit == SPLIT && !request.valid)
        cli_usage_error("name the validation pack with --valid");
    if (request.dedup && part.count)
        cli_usage_error("--dedup needs all frames, so it does not go with --part");
    if (request.frames && request.json && strcmp(request.json, "-") == 0)
        cli_usage_error("--frames and --json cannot both go to standard output");
}

int main(int argc, char **argv) {
    static const CommandLine LINE = {
        .usage = USAGE, .description = DESCRIPTION, .options = OPTIONS};
    cli_start("dppack");
    request.operands = cli_parse(&LINE, argc, argv);
    apply_choices();
    const PackCommand *command = take_command(&request.operands);
    check_usage(command);
    Error error;
    return cli_finish(cli_start_budget(&error) && command->run(&request, &error), &error);
}
