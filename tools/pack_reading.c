#include "pack/info.h"
#include "pack/overlap.h"
#include "pack/verify.h"
#include "tools/cli.h"
#include "tools/pack_commands.h"
#include "tools/progress_bar.h"

#include <inttypes.h>

bool open_pack(PackFile *pack, const char *path, Error *error) {
    return pack_file_open(pack, path, &cli.budget, error) &&
           pack_file_name_types(pack, &cli.type_map, error);
}

bool command_info(Request *request, Error *error) {
    PackFile pack;
    bool ok = pack_file_open(&pack, request->words[0], &cli.budget, error);
    Output *json = ok ? cli_open_output(request->json, error) : NULL;
    ok = json && (!json->stream || pack_info_write_json(&pack, json->stream, error));
    if (ok && request->frames)
        ok = pack_info_write_frames(&pack, stdout, error);
    else if (ok && json->stream != stdout)
        pack_info_write_text(&pack, stdout);
    pack_file_close(&pack);
    return ok && cli_commit_outputs(error);
}

bool command_verify(Request *request, Error *error) {
    PackFile pack;
    int64_t frames = 0;
    Progress progress = progress_bar_start(cli.program, cli.quiet);
    ReaderOptions sources = cli_reader_options(request->against, request->against_count);
    bool ok = open_pack(&pack, request->words[0], error) &&
              pack_verify(&pack, request->against ? &sources : NULL, &progress, &frames, error);
    if (ok)
        cli_say("%s is intact%s (shards: %d, frames: %" PRId64 "), checked in %s", pack.name,
                request->against ? " and equals its sources" : "", pack.shard_count, frames,
                cli_cost());
    pack_file_close(&pack);
    return ok;
}

bool command_unpack(Request *request, Error *error) {
    PackFile pack;
    Output folder = {0};
    ReaderOptions messages = cli_reader_options(request->words, 1);
    Unpacking job = {.pack = &pack,
                     .progress = progress_bar_start(cli.program, cli.quiet),
                     .skipped = messages.skipped,
                     .context = messages.context};
    bool ok = open_pack(&pack, request->words[0], error);
    if (ok && !request->format->is_folder)
        job.output = cli_open_output(request->output, error);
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
    for (int i = 0; ok && i < request->count; i++)
        ok = open_pack(&packs[i], request->words[i], error);
    Output *json = ok ? cli_open_output(request->json, error) : NULL;
    ok = json && overlap_report(packs, request->count, &progress,
                                json->stream == stdout ? NULL : stdout, json->stream, error);
    progress_bar_clear();
    for (int i = 0; i < request->count; i++)
        pack_file_close(&packs[i]);
    return ok && cli_commit_outputs(error);
}
