#include "pack/parts.h"

#include "formats/data/common/source.h"
#include "formats/data/deepmd/ignored_files.h"
#include "formats/data/examined_inputs.h"
#include "formats/data/pack/pack_file.h"

#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

// What is not divided: a system with those inside it, or a whole input.
typedef struct {
    int input;
    const char *member; // NULL for a whole input
    int64_t systems;    // 0 if it is no folder, and they are not counted
} Unit;

typedef struct {
    const ReaderOptions *data;
    const PartInfo *part;
    Arena *arena;
    Unit *units;
    int count;
    IgnoredFiles ignored;
} PartPlan;

static bool holds(const Unit *unit, int input, const char *path) {
    size_t length = unit->member ? strlen(unit->member) : 0;
    return unit->input == input &&
           (!unit->member || (strncmp(path, unit->member, length) == 0 && path[length] == '/'));
}

static bool add_found(PartPlan *plan, const FolderWalk *walk, Error *error) {
    const char *path = walk->relative_path;
    if (walk->file) // the part that reads a system names the files in it
        return walk->file != FILE_OUTSIDE_SYSTEMS ||
               ignored_files_warn(&plan->ignored, walk->input, path, walk->path, error);
    Unit *last = plan->count ? &plan->units[plan->count - 1] : NULL;
    bool is_system = walk->listing || walk->broken;
    if (last && holds(last, walk->input, path)) {
        last->systems += is_system;
        return true;
    }
    Unit unit = {walk->input, arena_printf(plan->arena, error, "%s", path), 1};
    if (!unit.member)
        return false;
    if (!is_system) {
        Error note;
        error_set(&note, "%s: a broken link or a special file", walk->path);
        source_tell(plan->data, plan->part->number == 1 ? plan->data->skipped : NULL, note.message);
        return true;
    }
    unit.member = strcmp(path, ".") == 0 ? NULL : unit.member;
    return ARENA_PUSH(plan->arena, plan->units, plan->count, unit, error);
}

static bool add_input(PartPlan *plan, FolderWalk *walk, int input, DataKind kind, Error *error) {
    if (kind != DATA_FOLDER)
        return ARENA_PUSH(plan->arena, plan->units, plan->count, (Unit){.input = input}, error);
    walk->input = input;
    walk->end = input + 1;
    for (Next next; (next = walk_next(walk, error)) != NEXT_END;)
        if ((next == NEXT_FAILED && !walk->broken) || !add_found(plan, walk, error))
            return false;
    return true;
}

static uint64_t hash_plan(const PartPlan *plan) {
    uint64_t hash = 0;
    for (int i = 0; i < plan->count; i++) {
        const Unit *unit = &plan->units[i];
        const char *name = unit->member ? unit->member : plan->data->inputs[unit->input];
        hash = XXH3_64bits_withSeed(name, strlen(name), hash + unit->input + unit->systems);
    }
    return hash;
}

static bool narrow(ReaderOptions *data, const Unit *unit, bool is_first, InputSubset **part,
                   Arena *arena, Error *error) {
    if (!unit->member)
        return true;
    if (is_first) {
        InputSubset next = {.next = data->subsets, .input = data->inputs[unit->input]};
        data->subsets = *part = arena_copy(arena, &next, sizeof next, error);
    }
    return *part && ARENA_PUSH(arena, (*part)->members, (*part)->member_count, unit->member, error);
}

bool part_plan(ReaderOptions *data, PartInfo *part, int64_t *most_systems, Arena *arena,
               Error *error) {
    ReaderOptions all = *data;
    PartPlan plan = {.data = data, .part = part, .arena = arena, .ignored.options = &all};
    FolderWalk walk = walk_new(data, WALK_DATA_FILES);
    ExaminedInputs inputs;
    bool ok = inputs_examine(data, arena, &inputs, error);
    all.origins = inputs.origins;
    for (int input = 0; ok && input < data->input_count; input++)
        ok = add_input(&plan, &walk, input, inputs.kinds[input], error);
    walk_close(&walk);
    ignored_files_finish(&plan.ignored);
    if (!ok)
        return false;
    if (!plan.units || plan.count < part->count)
        return FAIL(error, "the inputs make at most %d parts: a file is not divided", plan.count);
    part->plan = hash_plan(&plan);
    const Unit *first = plan.units + (int64_t)plan.count * (part->number - 1) / part->count;
    const Unit *end = plan.units + (int64_t)plan.count * part->number / part->count;
    InputSubset *members = NULL;
    *most_systems = 0;
    for (const Unit *unit = first; unit < end; unit++) {
        *most_systems =
            unit->systems && *most_systems < INT64_MAX ? *most_systems + unit->systems : INT64_MAX;
        if (!narrow(data, unit, unit == first || unit->input != unit[-1].input, &members, arena,
                    error))
            return false;
    }
    part->first_input = first->input;
    data->inputs += first->input;
    data->input_count = end[-1].input + 1 - first->input;
    return true;
}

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
        ShardInfo info = {path + folder, shard->hash, first_system + shard->first_system};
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
