#include "pack/grouper.h"

#include "base/util.h"

#include <string.h>

// DeePMD-kit decodes a whole set for each frame that it draws, so sets are small.
#define SET_COORD_BYTES (256 * KIB)
#define SET_BYTES (2 * MIB)
enum { SET_FRAMES = 4096 };

struct OpenSet {
    Rope *arrays;     // goes with the group's
    Rope runs, paths; // the runs before the last; the paths of all, each with its NUL
    Run last_run;
    int frames, capacity;
    size_t bytes;
};

void grouper_init(Grouper *grouper, size_t open_limit, Budget *budget) {
    Arena *arena = &grouper->arena;
    *grouper = (Grouper){.arena = {.budget = budget, .block_bytes = 64 * KIB},
                         .pool.arena = {.budget = budget, .block_bytes = MIB},
                         .open_limit = open_limit,
                         .catalog = {.names.arena = arena, .compositions.arena = arena},
                         .keys.arena = arena};
}

void grouper_free(Grouper *grouper) {
    arena_free(&grouper->arena);
    arena_free(&grouper->pool.arena);
}

static bool close_runs(OpenSet *open, RopePool *pool, Arena *arena, SetInfo *info, Error *error) {
    info->run_count = (int)(open->runs.bytes / sizeof(Run)) + 1;
    info->runs = ARENA_ARRAY(arena, Run, info->run_count, error);
    char *paths = arena_alloc(arena, open->paths.bytes, 1, error);
    if (!info->runs || !paths)
        return false;
    rope_drain(&open->runs, pool, info->runs);
    rope_drain(&open->paths, pool, paths);
    info->runs[info->run_count - 1] = open->last_run;
    for (int i = 0; i < info->run_count; i++, paths += strlen(paths) + 1)
        info->runs[i].path = paths;
    return true;
}

static bool close_set(Grouper *grouper, int index, SetList *closed, Error *error) {
    GroupInfo *group = &grouper->groups[index];
    OpenSet *open = &grouper->open[index];
    Arena *arena = closed->arena;
    if (group->sets == MAX_SETS)
        return FAIL(error, "a group would have more than %d sets; make several packs", MAX_SETS);
    EncodedSet set = {.info = {.group = index, .number = group->sets++, .frames = open->frames},
                      .array_count = group->array_count};
    set.arrays = arena_copy(arena, group->arrays, set.array_count * sizeof(Array), error);
    set.chunks = ARENA_ARRAY(arena, Chunk, set.array_count, error);
    if (!set.arrays || !set.chunks || !close_runs(open, &grouper->pool, arena, &set.info, error))
        return false;
    for (int i = 0; i < set.array_count; i++) {
        void *data = arena_alloc(arena, open->arrays[i].bytes, 1, error);
        if (!data)
            return false;
        rope_drain(&open->arrays[i], &grouper->pool, data);
        set.arrays[i].data = data;
    }
    group->frames += open->frames;
    *open = (OpenSet){.arrays = open->arrays, .capacity = open->capacity};
    return ARENA_PUSH(arena, closed->sets, closed->count, set, error);
}

bool grouper_shrink(Grouper *grouper, size_t limit, SetList *closed, Error *error) {
    while (grouper->pool.used_bytes > limit) {
        int largest = grouper->first_group;
        for (int i = largest + 1; i < grouper->keys.count; i++)
            if (grouper->open[i].bytes > grouper->open[largest].bytes)
                largest = i;
        if (!close_set(grouper, largest, closed, error))
            return false;
    }
    return true;
}

static bool add_group(Grouper *grouper, int index, const Span *span, int composition,
                      Error *error) {
    if (index == MAX_GROUPS)
        return FAIL(error, "the pack would have more than %d groups", MAX_GROUPS);
    Arena *arena = &grouper->arena;
    int count = 1 + span->array_count;
    Array *arrays = ARENA_ARRAY(arena, Array, count, error);
    Rope *ropes = ARENA_ZEROED(arena, Rope, count, error);
    grouper->groups = arena_grow(arena, grouper->groups, index, sizeof(GroupInfo), error);
    grouper->open = arena_grow(arena, grouper->open, index, sizeof(OpenSet), error);
    if (!arrays || !ropes || !grouper->groups || !grouper->open)
        return false;
    arrays[0] = (Array){.name = TYPES_ARRAY, .type = NUMBER_I32, .width = span->atoms};
    size_t frame_bytes = array_row_bytes(&arrays[0]);
    for (int i = 1; i < count; i++) {
        const Array *from = &span->arrays[i - 1];
        arrays[i] =
            (Array){arena_printf(arena, error, "%s", from->name), from->type, from->width, NULL};
        if (!arrays[i].name)
            return false;
        frame_bytes += array_row_bytes(from);
    }
    grouper->groups[index] = (GroupInfo){.input = span->input,
                                         .atoms = span->atoms,
                                         .periodic = span->periodic,
                                         .one_composition = composition != NO_COMPOSITION,
                                         .arrays = arrays,
                                         .array_count = count};
    size_t capacity =
        MIN(SET_COORD_BYTES / array_row_bytes(span_array(span, "coord")), SET_BYTES / frame_bytes);
    grouper->open[index] = (OpenSet){.arrays = ropes, .capacity = CLAMP(capacity, 1, SET_FRAMES)};
    return true;
}

// What frames must have in common to share a group.
typedef struct {
    int32_t composition, input, atoms, periodic;
    char arrays[]; // each one's width, number type and name
} GroupKey;

static GroupKey *make_key(const Span *span, Arena *arena, size_t *bytes, Error *error) {
    *bytes = sizeof(GroupKey);
    for (int i = 0; i < span->array_count; i++)
        *bytes += sizeof(int64_t) + 1 + strlen(span->arrays[i].name) + 1;
    GroupKey *key = arena_alloc(arena, *bytes, 1, error);
    if (!key)
        return NULL;
    *key = (GroupKey){.input = span->input, .atoms = span->atoms, .periodic = span->periodic};
    char *at = key->arrays;
    for (const Array *array = span->arrays; array < span->arrays + span->array_count; array++) {
        at = mempcpy(at, &array->width, sizeof(int64_t));
        *at++ = (char)array->type;
        at = stpcpy(at, array->name) + 1;
    }
    return key;
}

static bool add_frame(Grouper *grouper, OpenSet *open, const Span *span, int frame,
                      const int32_t *types, Error *error) {
    RopePool *pool = &grouper->pool;
    Run *run = &open->last_run;
    size_t before = pool->used_bytes;
    int64_t number = span->first_frame + frame;
    if (!open->frames || run->system != span->system || run->first_frame + run->frames != number) {
        if ((open->frames && !rope_append(&open->runs, pool, run, sizeof *run, error)) ||
            !rope_append(&open->paths, pool, span->path, strlen(span->path) + 1, error))
            return false;
        *run = (Run){.system = span->system, .first_frame = number};
    }
    run->frames++;
    open->frames++;
    bool ok = rope_append(&open->arrays[0], pool, types, span->atoms * sizeof *types, error);
    for (int i = 0; ok && i < span->array_count; i++) {
        size_t bytes = array_row_bytes(&span->arrays[i]);
        const char *row = (const char *)span->arrays[i].data + frame * bytes;
        ok = rope_append(&open->arrays[1 + i], pool, row, bytes, error);
    }
    open->bytes += pool->used_bytes - before;
    return ok;
}

bool grouper_add(Grouper *grouper, const Span *span, SetList *closed, Error *error) {
    if (span->input != grouper->input) {
        if (!grouper_shrink(grouper, 0, closed, error))
            return false;
        grouper->input = span->input;
        grouper->first_group = grouper->keys.count;
    }
    size_t key_bytes = 0;
    GroupKey *key = make_key(span, closed->arena, &key_bytes, error);
    int32_t *types = ARENA_ARRAY(closed->arena, int32_t, span->atoms, error);
    if (!key || !types)
        return false;
    for (int frame = 0, index = 0; frame < span->frames; frame++) {
        if (frame == 0 || !span->same_types) {
            int known = grouper->keys.count;
            if (!catalog_add_frames(&grouper->catalog, span, frame,
                                    span->same_types ? span->frames : 1, types, &key->composition,
                                    error))
                return false;
            index = names_add_bytes(&grouper->keys, key, key_bytes, error);
            if (index < 0 ||
                (index == known && !add_group(grouper, index, span, key->composition, error)))
                return false;
        }
        OpenSet *open = &grouper->open[index];
        if (!add_frame(grouper, open, span, frame, types, error) ||
            (open->frames == open->capacity && !close_set(grouper, index, closed, error)) ||
            !grouper_shrink(grouper, grouper->open_limit, closed, error))
            return false;
    }
    return true;
}
