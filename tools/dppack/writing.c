#include "formats/data/pack/shard_files.h"
#include "pack/dedup.h"
#include "pack/join.h"
#include "pack/parts.h"
#include "tools/cli/cli.h"
#include "tools/cli/progress_bar.h"
#include "tools/dppack/commands.h"

#include <inttypes.h>
#include <unistd.h>

typedef struct {
    Output *output;
    PackTotals totals;
    ShardSwap swap;
} NewPack;

// A shard is a pack too, but its manifest is lost with it.
static bool check_keeps_shards(const PackFile *pack, const Output *output, Error *error) {
    for (int i = 0; pack_is_manifest(pack) && i < pack->shard_count; i++)
        if (output_goes_to(output, pack->shards[i].path))
            return FAIL(error, "%s is a shard of the input %s, which no output may replace",
                        output->name, pack->name);
    return true;
}

static bool check_inputs_keep_shards(const ReaderOptions *data, const Output *output,
                                     Error *error) {
    bool ok = true, replaces = access(output->target, F_OK) == 0;
    for (int i = 0; ok && replaces && i < data->input_count; i++) {
        DataKind kind = DATA_FOLDER;
        Error ignored; // the reader says what is wrong
        if (!input_identify(data->inputs[i], NULL, &kind, &(int64_t){0}, &ignored) ||
            kind != DATA_PACK)
            continue;
        PackFile pack;
        ok = !pack_file_open(&pack, data->inputs[i], &cli.budget, &ignored) ||
             check_keeps_shards(&pack, output, error);
        pack_file_close(&pack);
    }
    return ok;
}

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
    if (ok && compression == COMPRESSION_ZSTD && cli_plugin_folder(folder))
        cli_say("for DeePMD-kit to read zstd: export HDF5_PLUGIN_PATH=%s", cli_quoted(folder));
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
    cli_restart_reading();
    options->layout = LAYOUT_STANDARD;
    arena_free(&pack->totals.shards.arena);
    pack->totals = (PackTotals){0};
    output_drop_set_aside(pack->output);
    return pack_systems(options, pack->output, &pack->totals, error);
}

bool command_pack(Request *request, Error *error) {
    PackOptions *options = &request->pack;
    options->data = data_options_for_reader(request->operands);
    NewPack pack = {.output = cli_open_output(request->output, OUTPUT_PACK, error)};
    Arena arena = {.budget = &cli.budget};
    Choice unrepeated = {0};
    options->inputs = options->data.inputs;
    options->input_count = options->data.input_count;
    int64_t most_systems = INT64_MAX;
    bool ok = pack.output && check_inputs_keep_shards(&options->data, pack.output, error) &&
              (!options->part.count ||
               part_plan(&options->data, &options->part, &most_systems, &arena, error));
    if (ok && request->dedup) {
        ReaderOptions data = options->data;
        Progress progress = progress_bar_start(cli.program, cli.quiet);
        data.skipped = data.warn = NULL; // the second pass says it all
        data.broken = data.skip_bad ? NULL : data.broken;
        ok = choose_unrepeated(&data, &progress, &unrepeated, error);
        options->choice = &unrepeated;
    }
    ok = ok && write_pack(request, &pack, error) &&
         (pack.totals.systems <= most_systems ||
          FAIL(error, "a link in a system of this part leads to another part's systems"));
    if (ok && request->dedup)
        cli_say("dropped %" PRId64 " frames that repeat earlier ones",
                unrepeated.frame_count - pack.totals.frames);
    options->choice = NULL;
    choice_free(&unrepeated);
    arena_free(&arena);
    return end_packs(ok, &pack, 1, options->compression, error);
}

// A kill between the two renames must not leave just one side in the place of the whole.
static bool check_split_outputs(const PackFile *source, const NewPack packs[2], Error *error) {
    for (int i = 0; i < 2; i++)
        if (output_goes_to(packs[i].output, source->name))
            return FAIL(error, "a split cannot replace %s, which it reads", source->name);
    return check_keeps_shards(source, packs[0].output, error) &&
           check_keeps_shards(source, packs[1].output, error);
}

bool command_split(Request *request, Error *error) {
    PackOptions *options = &request->pack;
    PackFile source;
    NewPack packs[2] = {0};
    Choice sides[2] = {0};
    Progress progress = progress_bar_start(cli.program, cli.quiet);
    if (open_pack(&source, request->operands.items[0], error))
        packs[0].output = cli_open_output(request->output, OUTPUT_PACK, error);
    if (packs[0].output)
        packs[1].output = cli_open_output(request->valid, OUTPUT_PACK, error);
    bool ok = packs[1].output && check_split_outputs(&source, packs, error) &&
              choose_split(&source, &request->split, &progress, &sides[0], &sides[1], error);
    options->data = data_options_for_reader(request->operands);
    options->repacks = true;
    options->inputs = source.summary.inputs;
    options->input_count = source.summary.input_count;
    if (!request->has_compression)
        options->compression = source.summary.compression;
    if (!request->has_layout)
        options->layout = source.summary.layout;
    for (int i = 0; ok && i < 2; i++) {
        options->choice = &sides[i];
        ok = write_pack(request, &packs[i], error);
    }
    options->choice = NULL;
    pack_file_close(&source);
    choice_free(&sides[0]);
    choice_free(&sides[1]);
    return end_packs(ok, packs, 2, options->compression, error);
}

bool command_join(Request *request, Error *error) {
    ShardList list = {0};
    ShardSwap swap = {0};
    Output *output = cli_open_output(request->output, OUTPUT_PACK, error);
    bool ok = output &&
              parts_join((const char *const *)request->operands.items, request->operands.count,
                         output, &list, &cli.budget, error) &&
              shard_swap_begin(&swap, output, list.shards, list.count, error) &&
              cli_commit_outputs(error);
    shard_swap_end(&swap);
    if (ok)
        cli_say("wrote %s, a manifest of %d shards with %.1f MB; keep them beside it", output->name,
                list.count, (double)list.bytes / 1e6);
    arena_free(&list.arena);
    return ok;
}
