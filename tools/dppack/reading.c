#include "base/trees/json.h"
#include "formats/data/deepmd/command_files.h"
#include "pack/info.h"
#include "pack/overlap.h"
#include "pack/verify.h"
#include "tools/cli/cli.h"
#include "tools/cli/progress_bar.h"
#include "tools/dppack/commands.h"

#include <inttypes.h>
#include <string.h>

// The paths are copied, since they are kept for longer than the pack is open.
static bool protect_pack(const PackFile *pack, Error *error) {
    bool ok = cli_protect_input(pack->name, error);
    for (int i = 0; ok && pack_is_manifest(pack) && i < pack->shard_count; i++) {
        const char *path = arena_printf(&cli.lists_arena, error, "%s", pack->shards[i].path);
        ok = path && cli_protect_input(path, error);
    }
    return ok;
}

bool open_pack(PackFile *pack, const char *path, Error *error) {
    return pack_file_open(pack, path, &cli.budget, error) && protect_pack(pack, error) &&
           pack_file_name_types(pack, &data_options.type_map, error);
}

bool command_info(Request *request, Error *error) {
    PackFile pack;
    bool ok = pack_file_open(&pack, request->operands.items[0], &cli.budget, error) &&
              protect_pack(&pack, error);
    Output *json = ok ? cli_open_output(request->json, OUTPUT_RESULT, error) : NULL;
    ok = json && (!json->stream || pack_info_write_json(&pack, cli_with_warnings(json_object()),
                                                        json->stream, error));
    if (ok && request->frames)
        ok = pack_info_write_frames(&pack, stdout, error);
    else if (ok && json->stream != stdout)
        ok = pack_info_write_text(&pack, stdout, error);
    pack_file_close(&pack);
    return ok && cli_commit_outputs(error);
}

// What the sources hold and the pack does not.
typedef struct {
    ReaderOptions listener; // the program's own ways to say it
    bool lists;             // each at once, rather than the first few in the error
    int64_t count, broken;
    Error first;
} LeftOut;

static void note_left_out(void *context, const char *message) {
    enum { NAMED = 5 };
    LeftOut *left_out = context;
    char *text = left_out->first.message;
    size_t used = strlen(text);
    if (++left_out->count <= NAMED)
        snprintf(text + used, sizeof left_out->first.message - used, "%s%s", used ? "; " : "",
                 message);
    if (left_out->lists)
        left_out->listener.skipped(left_out->listener.context, message);
}

static void note_broken(void *context, const char *message) {
    LeftOut *left_out = context;
    left_out->broken++;
    left_out->listener.broken(left_out->listener.context, message);
}

static const char *verdict(const LeftOut *left_out) {
    if (left_out->count)
        return " and agrees with its sources, but lacks what was listed as left out";
    if (data_options_select() || data_options.min_distance || left_out->broken)
        return " and holds only the chosen part of its sources, without what the options leave out";
    return " and equals its sources";
}

bool command_verify(Request *request, Error *error) {
    PackFile pack;
    int64_t frames = 0;
    Progress progress = progress_bar_start(cli.program, cli.quiet);
    ReaderOptions sources = data_options_for_reader(request->against);
    LeftOut left_out = {.listener = sources, .lists = cli.verbose || request->allow_left_out};
    sources.skipped = note_left_out;
    sources.broken = note_broken;
    sources.context = &left_out;
    bool ok =
        open_pack(&pack, request->operands.items[0], error) &&
        (!request->against.count || command_files_add_output(pack.name, &cli.budget, error)) &&
        pack_verify(&pack, request->against.count ? &sources : NULL, &progress, &frames, error);
    if (ok && left_out.count && !request->allow_left_out)
        ok = FAIL(error,
                  "the sources hold more than %s, so do not delete them (left out: %" PRId64
                  "; -v lists all, and --allow-left-out accepts it): %s",
                  pack.name, left_out.count, left_out.first.message);
    if (ok)
        cli_say("%s is intact%s (shards: %d, frames: %" PRId64 "), checked in %s", pack.name,
                request->against.count ? verdict(&left_out) : "", pack.shard_count, frames,
                cli_cost());
    pack_file_close(&pack);
    return ok;
}

bool command_unpack(Request *request, Error *error) {
    PackFile pack;
    Output folder = {0};
    ReaderOptions messages = data_options_for_reader(request->operands);
    Unpacking job = {.pack = &pack,
                     .progress = progress_bar_start(cli.program, cli.quiet),
                     .skipped = messages.skipped,
                     .context = messages.context};
    bool ok = open_pack(&pack, request->operands.items[0], error);
    if (ok && !request->format->is_folder)
        job.output = cli_open_output(request->output, OUTPUT_RESULT, error);
    else if (ok && output_open_folder(&folder, request->output, error))
        job.output = &folder;
    ok = job.output && request->format->unpack(&job, error) && output_commit(job.output, error);
    if (ok)
        cli_say("wrote %s in %s", request->output, cli_cost());
    output_close(&folder);
    pack_file_close(&pack);
    return ok;
}

bool command_overlap(Request *request, Error *error) {
    PackFile packs[2] = {0};
    Progress progress = progress_bar_start(cli.program, cli.quiet);
    bool ok = true;
    for (int i = 0; ok && i < request->operands.count; i++)
        ok = open_pack(&packs[i], request->operands.items[i], error);
    Output *json = ok ? cli_open_output(request->json, OUTPUT_RESULT, error) : NULL;
    ok = json && overlap_report(packs, request->operands.count, &progress,
                                json->stream == stdout ? NULL : stdout, json->stream,
                                cli_warnings_json, error);
    progress_bar_clear();
    for (int i = 0; i < request->operands.count; i++)
        pack_file_close(&packs[i]);
    return ok && cli_commit_outputs(error);
}
