#include "pack/verify.h"

#include "base/util.h"
#include "formats/data/pack/seal.h"
#include "formats/data/pack/stored_set.h"
#include "pack/compare.h"

static bool check_seals(const PackFile *pack, Error *error) {
    for (int i = 0; i < pack->shard_count; i++)
        if (!seal_check(pack->shards[i].path, error))
            return false;
    return !pack_is_manifest(pack) || seal_check(pack->name, error);
}

static bool check_set(PackFile *pack, const SetInfo *info, Arena *arena, Error *error) {
    StoredSet set;
    bool ok = stored_set_read(pack, info, NULL, arena, &set, error) &&
              stored_set_decode(&set, arena, error);
    for (int i = 0, row = 0; ok && i < info->run_count; row += info->runs[i++].frames) {
        Span span = stored_set_span(&set, &info->runs[i]);
        ok = stored_set_fill(&set, row, arena, &span, error);
    }
    return ok;
}

static bool check_contents(PackFile *pack, const Progress *progress, int64_t *frames, Arena *arena,
                           Error *error) {
    Next next = NEXT_READY;
    for (SetInfo info; (next = pack_file_next_set(pack, arena, &info, error)) == NEXT_READY;) {
        if (!check_set(pack, &info, arena, error))
            return false;
        *frames += info.frames;
        arena_reset(arena, 8 * MIB);
        if (progress->due(progress->context))
            progress->report(progress->context, *frames, -1);
    }
    if (next == NEXT_FAILED)
        return false;
    int64_t systems = 0;
    for (System system; (next = pack_file_next_system(pack, arena, &system, error)) == NEXT_READY;
         systems++)
        arena_reset(arena, MIB);
    return next == NEXT_END &&
           ((systems == pack->summary.systems && pack->summary.frames == *frames) ||
            pack_file_damaged(pack->name, error));
}

bool pack_verify(PackFile *pack, const ReaderOptions *sources, const Progress *progress,
                 int64_t *frames, Error *error) {
    Arena arena = {.budget = pack->arena.budget, .block_bytes = MIB};
    *frames = 0;
    bool ok = check_seals(pack, error) &&
              (sources ? pack_compare(pack, sources, progress, frames, &arena, error)
                       : check_contents(pack, progress, frames, &arena, error));
    arena_free(&arena);
    return ok;
}
