#include "pack/parts.h"

#include "formats/data/common/source.h"
#include "formats/data/deepmd/ignored_files.h"
#include "formats/data/examined_inputs.h"

#include <string.h>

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
    Unit unit = {
        .input = walk->input, .member = arena_printf(plan->arena, error, "%s", path), .systems = 1};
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

static bool narrow(ReaderOptions *data, const Unit *unit, bool is_first, InputSubset **subset,
                   Arena *arena, Error *error) {
    if (!unit->member)
        return true;
    if (is_first) {
        InputSubset next = {.next = data->subsets, .input = data->inputs[unit->input]};
        data->subsets = *subset = arena_copy(arena, &next, sizeof next, error);
    }
    return *subset &&
           ARENA_PUSH(arena, (*subset)->members, (*subset)->member_count, unit->member, error);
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
