#include "base/machine.h"
#include "formats/pack/shard_files.h"
#include "tools/cli.h"
#include "tools/pack_commands.h"
#include "tools/progress_bar.h"

#include <inttypes.h>

typedef struct {
    Output *output;
    PackTotals totals;
    ShardSwap swap;
} NewPack;

static void say_written(const NewPack *pack) {
    const PackTotals *totals = &pack->totals;
    cli_say("wrote %s, %.1f MB (systems: %" PRId64 ", frames: %" PRId64 ", atoms: %" PRId64
            ", types: %d, groups: %d) in %s",
            pack->output->name, (double)totals->shards.bytes / 1e6, totals->systems, totals->frames,
            totals->atoms, totals->types, totals->groups, cli_cost());
    if (totals->shards.count)
        cli_say("%s is a manifest: train on its %d shards, which 'dppack info' lists",
                pack->output->name, totals->shards.count);
}

// Commits the packs if `ok`, and frees them either way.
static bool end_packs(bool ok, NewPack *packs, int count, Compression compression, Error *error) {
    for (NewPack *pack = packs; ok && pack < packs + count; pack++)
        ok = shard_swap_begin(&pack->swap, pack->output, pack->totals.shards.shards,
                              pack->totals.shards.count, error);
    ok = ok && cli_commit_outputs(error);
    for (NewPack *pack = packs; pack < packs + count; pack++) {
        shard_swap_end(&pack->swap);
        if (ok)
            say_written(pack);
        arena_free(&pack->totals.shards.arena);
    }
    char folder[PATH_MAX];
    if (ok && compression == COMPRESSION_ZSTD && machine_beside_program("../lib/plugin", folder))
        cli_say("for DeePMD-kit to read zstd: export HDF5_PLUGIN_PATH='%s'", folder);
    return ok;
}

static bool write_pack(Request *request, NewPack *pack, Error *error) {
    PackOptions *options = &request->pack;
    options->progress = progress_bar_start(cli.program, cli.quiet);
    if (pack_systems(options, pack->output, &pack->totals, error))
        return true;
    if (!pack->totals.needs_standard_layout || request->has_layout)
        return false;
    cli_say("%s; starting again with it", error->message);
    cli.skipped = 0;
    options->layout = LAYOUT_STANDARD;
    arena_free(&pack->totals.shards.arena);
    pack->totals = (PackTotals){0};
    output_drop_pieces(pack->output);
    return pack_systems(options, pack->output, &pack->totals, error);
}

static void say_nothing(void *context, const char *message) {
    (void)context, (void)message;
}

bool command_pack(Request *request, Error *error) {
    PackOptions *options = &request->pack;
    NewPack pack = {.output = cli_open_output(request->output, error)};
    Arena arena = {.budget = &cli.budget};
    Choice unrepeated = {0};
    options->data = cli_reader_options(request->words, request->count);
    bool ok = pack.output != NULL;
    if (ok && request->dedup) {
        ReaderOptions data = options->data;
        Progress progress = progress_bar_start(cli.program, cli.quiet);
        data.skipped = say_nothing; // the second pass does
        ok = choose_unrepeated(&data, &progress, &arena, &unrepeated, error);
        options->choice = &unrepeated;
    }
    ok = ok && write_pack(request, &pack, error);
    if (ok && request->dedup)
        cli_say("dropped %" PRId64 " frames that repeat earlier ones",
                unrepeated.frame_count - pack.totals.frames);
    options->choice = NULL;
    arena_free(&arena);
    return end_packs(ok, &pack, 1, options->compression, error);
}

bool command_split(Request *request, Error *error) {
    PackOptions *options = &request->pack;
    PackFile source;
    NewPack packs[2] = {0};
    Choice sides[2];
    Arena arena = {.budget = &cli.budget};
    Progress progress = progress_bar_start(cli.program, cli.quiet);
    if (open_pack(&source, request->words[0], error))
        packs[0].output = cli_open_output(request->output, error);
    if (packs[0].output)
        packs[1].output = cli_open_output(request->valid, error);
    bool ok =
        packs[1].output &&
        (!output_same_target(packs[0].output, packs[1].output) ||
         FAIL(error, "two outputs cannot both go to %s", request->valid)) &&
        choose_split(&source, &request->split, &progress, &arena, &sides[0], &sides[1], error);
    options->data = cli_reader_options(request->words, 1);
    options->repacked = &source.summary;
    if (!request->has_compression)
        options->compression = source.summary.compression;
    if (!request->has_layout)
        options->layout = source.summary.layout;
    for (int i = 0; ok && i < 2; i++) {
        options->choice = &sides[i];
        ok = write_pack(request, &packs[i], error);
    }
    options->choice = NULL;
    options->repacked = NULL;
    pack_file_close(&source);
    arena_free(&arena);
    return end_packs(ok, packs, 2, options->compression, error);
}
