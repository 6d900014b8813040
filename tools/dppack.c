#include "base/text.h"
#include "base/util.h"
#include "tools/cli.h"
#include "tools/pack_commands.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char HELP[] =
    "Usage: dppack INPUT... -o packed.h5 [options]\n"
    "       dppack info    packed.h5 [--json FILE] [--frames]\n"
    "       dppack verify  packed.h5 [--against INPUT]... [--allow-left-out]\n"
    "       dppack unpack  packed.h5 -o PATH [--format npy|mixed|lmdb|extxyz]\n"
    "       dppack split   packed.h5 --fraction 0.05 -o train.h5 --valid valid.h5\n"
    "                      [--by system|frame] [--seed N]\n"
    "       dppack overlap train.h5 [valid.h5] [--json FILE]\n"
    "       dppack join    PART... -o packed.h5\n"
    "\n"
    "Packs the DeePMD systems of each INPUT into one compressed HDF5 file that DeePMD-kit\n"
    "trains from. The other commands describe a pack, check it, give its data back, split it\n"
    "for validation, and list frames that repeat within it or are shared by two.\n"
    "\n"
    "  -o, --output PATH       what to write\n"
    "      --compression zstd|gzip|none\n"
    "                          default: zstd; with gzip, DeePMD-kit needs no plug-in\n"
    "      --shard-size SIZE   a larger pack becomes shards and a manifest (default: 4G)\n"
    "      --layout mixed|standard\n"
    "                          mixed (default) groups systems; standard keeps each apart\n"
    "      --dedup             drop frames that repeat an earlier one, labels included\n"
    "      --part I/N          pack share I of N, from 1; join makes the shares one pack\n"
    "      --json FILE         write JSON; '-' puts it in place of the text\n"
    "      --frames            list the source of each row of each group, as CSV\n"
    "      --against INPUT     also compare with the sources; once for each input\n"
    "      --allow-left-out    with --against: accept that the sources hold more than the pack\n"
    "      --format npy|mixed|lmdb|extxyz\n"
    "                          npy (default) restores the original tree\n"
    "      --fraction X        the share of the frames that goes to --valid (default: 0.05)\n"
    "      --valid FILE        the validation pack that split writes\n"
    "      --by system|frame   system (default) keeps each system on one side\n"
    "      --seed N            chooses the split (default: 0)\n";

enum {
    OPTION_COMPRESSION = OPTION_FIRST_FREE,
    OPTION_SHARD_SIZE,
    OPTION_LAYOUT,
    OPTION_DEDUP,
    OPTION_PART,
    OPTION_JSON,
    OPTION_FRAMES,
    OPTION_AGAINST,
    OPTION_ALLOW_LEFT_OUT,
    OPTION_FORMAT,
    OPTION_FRACTION,
    OPTION_VALID,
    OPTION_BY,
    OPTION_SEED,
    OPTION_END,
};

// In the order of their codes.
static const struct option OPTIONS[] = {
    {"compression", required_argument, NULL, OPTION_COMPRESSION},
    {"shard-size", required_argument, NULL, OPTION_SHARD_SIZE},
    {"layout", required_argument, NULL, OPTION_LAYOUT},
    {"dedup", no_argument, NULL, OPTION_DEDUP},
    {"part", required_argument, NULL, OPTION_PART},
    {"json", required_argument, NULL, OPTION_JSON},
    {"frames", no_argument, NULL, OPTION_FRAMES},
    {"against", required_argument, NULL, OPTION_AGAINST},
    {"allow-left-out", no_argument, NULL, OPTION_ALLOW_LEFT_OUT},
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"fraction", required_argument, NULL, OPTION_FRACTION},
    {"valid", required_argument, NULL, OPTION_VALID},
    {"by", required_argument, NULL, OPTION_BY},
    {"seed", required_argument, NULL, OPTION_SEED},
    {"output", required_argument, NULL, 'o'},
    COMMON_OPTIONS};

#define BIT(option) (1U << ((option) - OPTION_FIRST_FREE))
#define WRITING (BIT(OPTION_COMPRESSION) | BIT(OPTION_SHARD_SIZE) | BIT(OPTION_LAYOUT))
#define SPLITTING (BIT(OPTION_FRACTION) | BIT(OPTION_VALID) | BIT(OPTION_BY) | BIT(OPTION_SEED))

typedef struct {
    const char *name;
    bool (*run)(Request *request, Error *error);
    int most_words;
    bool writes;
    unsigned options;
} Command;

static const Command PACK = {"packing", command_pack, INT_MAX, true,
                             WRITING | BIT(OPTION_DEDUP) | BIT(OPTION_PART)};
static const Command COMMANDS[] = {
    {"info", command_info, 1, false, BIT(OPTION_JSON) | BIT(OPTION_FRAMES)},
    {"verify", command_verify, 1, false, BIT(OPTION_AGAINST) | BIT(OPTION_ALLOW_LEFT_OUT)},
    {"unpack", command_unpack, 1, true, BIT(OPTION_FORMAT)},
    {"split", command_split, 1, true, WRITING | SPLITTING},
    {"join", command_join, INT_MAX, true, 0},
    {"overlap", command_overlap, 2, false, BIT(OPTION_JSON)},
};

static const UnpackFormat FORMATS[] = {{"npy", true, unpack_tree},
                                       {"mixed", true, unpack_mixed},
                                       {"lmdb", true, unpack_lmdb},
                                       {"extxyz", false, unpack_extxyz}};

static const UnpackFormat *parse_format(const char *text) {
    for (int i = 0; i < COUNT_OF(FORMATS); i++)
        if (strcmp(text, FORMATS[i].name) == 0)
            return &FORMATS[i];
    cli_usage_error("--format takes npy, mixed, lmdb or extxyz, not '%s'", text);
}

static void parse_split_option(int option, const char *text, SplitOptions *split) {
    char *end = NULL;
    if (option == OPTION_FRACTION) {
        if (!text_to_number(text, &split->fraction) || split->fraction <= 0 || split->fraction >= 1)
            cli_usage_error("--fraction takes a number between 0 and 1, not '%s'", text);
    } else if (option == OPTION_BY) {
        split->by_frame = strcmp(text, "frame") == 0;
        if (!split->by_frame && strcmp(text, "system") != 0)
            cli_usage_error("--by takes system or frame, not '%s'", text);
    } else {
        errno = 0;
        split->seed = strtoull(text, &end, 10);
        if (errno || *end || end == text || strchr(text, '-'))
            cli_usage_error("--seed takes a whole number from 0 up, not '%s'", text);
    }
}

static void parse_option(int option, char *text, Request *request) {
    Error error;
    switch (option) {
    case 'o': request->output = text; break;
    case OPTION_VALID: request->valid = text; break;
    case OPTION_JSON: request->json = text; break;
    case OPTION_DEDUP: request->dedup = true; break;
    case OPTION_PART:
        cli_parse_part(text, MAX_PARTS, &request->pack.part.number, &request->pack.part.count);
        break;
    case OPTION_ALLOW_LEFT_OUT: request->allow_left_out = true; break;
    case OPTION_FRAMES: request->frames = true; break;
    case OPTION_FORMAT: request->format = parse_format(text); break;
    case OPTION_SHARD_SIZE: request->pack.shard_bytes = cli_parse_size("--shard-size", text); break;
    case OPTION_AGAINST:
        if (!ARENA_PUSH(&cli.arena, request->against, request->against_count, text, &error))
            cli_usage_error("%s", error.message);
        break;
    case OPTION_COMPRESSION:
        request->has_compression = compression_from_name(text, &request->pack.compression);
        if (!request->has_compression)
            cli_usage_error("--compression takes zstd, gzip or none, not '%s'", text);
        break;
    case OPTION_LAYOUT:
        request->has_layout = layout_from_name(text, &request->pack.layout);
        if (!request->has_layout)
            cli_usage_error("--layout takes mixed or standard, not '%s'", text);
        break;
    default: parse_split_option(option, text, &request->split);
    }
}

static const Command *take_command(Request *request) {
    for (int i = 0; request->count > 0 && i < COUNT_OF(COMMANDS); i++)
        if (strcmp(request->words[0], COMMANDS[i].name) == 0) {
            request->words++;
            request->count--;
            return &COMMANDS[i];
        }
    return &PACK;
}

static void check_usage(const Command *command, const Request *request, unsigned given) {
    for (int option = OPTION_FIRST_FREE; option < OPTION_END; option++)
        if (given & ~command->options & BIT(option))
            cli_usage_error("--%s does not go with %s", OPTIONS[option - OPTION_FIRST_FREE].name,
                            command->name);
    if (command != &PACK && !request->against &&
        (cli_is_selective() || cli.skip_bad || cli.min_distance))
        cli_usage_error("%s takes a whole pack; pack the chosen systems first", command->name);
    if (request->allow_left_out && !request->against)
        cli_usage_error("--allow-left-out goes with --against");
    if (command == &PACK && request->count == 0)
        cli_usage_error("name at least one folder of systems");
    if (request->count == 0 || request->count > command->most_words)
        cli_usage_error("%s takes one pack%s", command->name,
                        command->most_words == 1   ? ""
                        : command->most_words == 2 ? " or two"
                                                   : " or more");
    if (command->writes && (!request->output || !*request->output))
        cli_usage_error("name what to write with -o");
    if (!command->writes && request->output)
        cli_usage_error("-o does not go with %s", command->name);
    if (command->run == command_split && !request->valid)
        cli_usage_error("name the validation pack with --valid");
    if (request->dedup && request->pack.part.count)
        cli_usage_error("--dedup needs all frames, so it does not go with --part");
    if (request->frames && request->json && strcmp(request->json, "-") == 0)
        cli_usage_error("--frames and --json cannot both go to standard output");
}

int main(int argc, char **argv) {
    cli_start("dppack", HELP);
    Request request = {.pack = {.compression = COMPRESSION_ZSTD, .shard_bytes = 4 * GIB},
                       .format = FORMATS,
                       .split.fraction = 0.05};
    unsigned given = 0;
    for (int option; (option = cli_next_option(argc, argv, "o:" COMMON_LETTERS, OPTIONS)) != -1;) {
        parse_option(option, optarg, &request);
        given |= option >= OPTION_FIRST_FREE ? BIT(option) : 0;
    }
    request.words = argv + optind;
    request.count = argc - optind;
    const Command *command = take_command(&request);
    check_usage(command, &request, given);
    Error error;
    return cli_finish(cli_start_budget(&error) && command->run(&request, &error), &error);
}
