#include "pack/join.h"

#include "formats/data/pack/pack_file.h"

#include <string.h>
#include <sys/stat.h>

static bool is_same_file(const char *a, const char *b) {
    struct stat x, y;
    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static bool add_shards(const PackFile *part, const Output *output, int64_t first_system,
                       ShardList *list, Error *error) {
    const char *slash = strrchr(output->target, '/');
    if (is_same_file(part->name, output->target))
        return FAIL(error, "%s is one of the parts, which the manifest needs", output->name);
    for (const Shard *shard = part->shards; shard < part->shards + part->shard_count; shard++) {
        int folder = slash ? (int)(slash + 1 - output->target) : 0;
        if (is_same_file(shard->path, output->target))
            return FAIL(error, "%s is a shard of %s, which no output may replace", output->name,
                        part->name);
        const char *path = arena_printf(&list->arena, error, "%.*s%s", folder, output->target,
                                        basename(shard->path));
        if (!path)
            return false;
        if (!is_same_file(path, shard->path))
            return FAIL(error, "%s must be in the folder of %s", shard->path, output->name);
        ShardInfo info = {.name = path + folder,
                          .hash = shard->hash,
                          .first_system = first_system + shard->first_system};
        list->bytes += shard->bytes;
        if (!ARENA_PUSH(&list->arena, list->shards, list->count, info, error))
            return false;
    }
    return true;
}

static bool check_fit(const PackFile *first, const PackFile *part, Error *error) {
    const PackSummary *a = &first->summary, *b = &part->summary;
    if (b->is_shard || !b->part.count)
        return FAIL(error, "%s is not a pack that --part made", part->name);
    if (a->part.plan != b->part.plan || a->part.count != b->part.count ||
        a->input_count != b->input_count)
        return FAIL(error, "%s and %s are parts of different data or of different numbers of parts",
                    first->name, part->name);
    if (a->layout != b->layout)
        return FAIL(error, "%s and %s differ in layout; pack all parts with --layout standard",
                    first->name, part->name);
    return summary_has_names(a) == summary_has_names(b) ||
           FAIL(error, "only one of %s and %s names its types; use --type-map", first->name,
                part->name);
}

// Fills `sorted`, which has a place for each part of the first one's plan.
static bool sort_parts(const PackFile *first, const char *const *paths, int count,
                       const char **sorted, Error *error) {
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        PackFile part;
        ok = pack_file_open(&part, paths[i], first->arena.budget, error) &&
             check_fit(first, &part, error);
        int number = part.summary.part.number;
        ok = ok && (!sorted[number - 1] || FAIL(error, "%s and %s are both part %d",
                                                sorted[number - 1], paths[i], number));
        if (ok)
            sorted[number - 1] = paths[i];
        pack_file_close(&part);
    }
    for (int i = 0; ok && i < first->summary.part.count; i++)
        ok = sorted[i] || FAIL(error, "part %d/%d is missing", i + 1, first->summary.part.count);
    return ok;
}

bool parts_join(const char *const *paths, int count, Output *output, ShardList *shards,
                Budget *budget, Error *error) {
    PackFile first;
    const char **sorted = NULL;
    if (pack_file_open(&first, paths[0], budget, error))
        sorted = ARENA_ZEROED(&first.arena, const char *, first.summary.part.count, error);
    bool ok = sorted && sort_parts(&first, paths, count, sorted, error);
    int64_t systems = 0;
    for (int i = 0; ok && i < count; i++) {
        PackFile part;
        ok = pack_file_open(&part, sorted[i], budget, error) &&
             add_shards(&part, output, systems, shards, error);
        systems += part.summary.systems;
        pack_file_close(&part);
    }
    PackSummary plan = first.summary;
    plan.part = (PartInfo){0};
    plan.shards = shards->shards;
    plan.shard_count = shards->count;
    ok = ok && pack_write_manifest(output, &plan, error);
    pack_file_close(&first);
    return ok;
}
