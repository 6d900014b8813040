#include "pack/grouper.h"

#include "base/util.h"
#include "formats/data/arrays/array_table.h"

#include <string.h>

// DeePMD-kit decodes a whole set for each frame that it draws, so sets are small.
#define SET_COORD_BYTES (256 * KIB)
#define SET_BYTES (2 * MIB)
enum { SET_FRAMES = 4096 };

struct OpenSet {
    PagedBuffer *arrays;     // goes with the group's
    PagedBuffer runs, paths; // the runs before the last; the paths of all, each with its NUL
    Run last_run;
    int frames, capacity;
    int place; // in `filling`
    size_t bytes;
};

void grouper_init(Grouper *grouper, PackLayout layout, size_t open_limit, size_t shard_bytes,
                  Budget *budget) {
    Arena *arena = &grouper->arena;
    *grouper = (Grouper){.arena = {.budget = budget, .block_bytes = 64 * KIB},
                         .pool.arena = {.budget = budget, .block_bytes = MIB},
                         .layout = layout,
                         .open_limit = open_limit,
                         .set_bytes = MIN(SET_BYTES, shard_bytes / 4),
                         .catalog = {.names.arena = arena, .compositions.arena = arena},
                         .array_names.arena = arena,
                         .scope_arena = {.budget = budget, .block_bytes = 64 * KIB},
                         .keys.arena = &grouper->scope_arena};
}

void grouper_free(Grouper *grouper) {
    arena_free(&grouper->arena);
    arena_free(&grouper->scope_arena);
    arena_free(&grouper->pool.arena);
}

static bool close_runs(OpenSet *open, PagePool *pool, Arena *arena, SetInfo *info, Error *error) {
    info->run_count = (int)(open->runs.bytes / sizeof(Run)) + 1;
    info->runs = ARENA_ARRAY(arena, Run, info->run_count, error);
    char *paths = arena_alloc(arena, open->paths.bytes, 1, error);
    if (!info->runs || !paths)
        return false;
    paged_buffer_drain(&open->runs, pool, info->runs);
    paged_buffer_drain(&open->paths, pool, paths);
    info->runs[info->run_count - 1] = open->last_run;
    for (int i = 0; i < info->run_count; i++, paths += strlen(paths) + 1)
        info->runs[i].path = paths;
    return true;
}

static bool close_set(Grouper *grouper, int index, SetList *closed, Error *error) {
    GroupInfo *group = &grouper->groups[index];
    OpenSet *open = &grouper->open[index];
    Arena *arena = closed->arena;
    const TypeCatalog *catalog = &grouper->catalog;
    EncodedSet set = {
        .info = {.group = grouper->earlier_groups + index, .frames = open->frames},
        .group = *group,
        .oldest_group = grouper->earlier_groups,
        .arrays = arena_copy(arena, group->arrays, group->array_count * sizeof(Array), error),
        .chunks = ARENA_ARRAY(arena, Chunk, group->array_count, error),
        .types = ARENA_ARRAY(arena, TypeInfo, catalog->type_count, error),
        .type_count = catalog->type_count};
    if (!set.arrays || !set.chunks || !set.types ||
        !close_runs(open, &grouper->pool, arena, &set.info, error))
        return false;
    set.group.arrays = set.arrays; // the set outlives its scope
    for (int i = 0; i < set.type_count; i++)
        set.types[i] = (TypeInfo){.name = catalog->names.count ? catalog->names.names[i].text : ""};
    for (int i = 0; i < group->array_count; i++) {
        void *data = arena_alloc(arena, open->arrays[i].bytes, 1, error);
        if (!data)
            return false;
        paged_buffer_drain(&open->arrays[i], &grouper->pool, data);
        set.arrays[i].data = data;
    }
    int moved = grouper->filling[open->place] = grouper->filling[--grouper->filling_count];
    grouper->open[moved].place = open->place;
    *open = (OpenSet){.arrays = open->arrays, .capacity = open->capacity};
    return ARENA_PUSH(arena, closed->sets, closed->count, set, error);
}

bool grouper_shrink(Grouper *grouper, size_t limit, SetList *closed, Error *error) {
    while (grouper->pool.used_bytes > limit) {
        int largest = grouper->filling[0];
        for (int i = 1; i < grouper->filling_count; i++)
            if (grouper->open[grouper->filling[i]].bytes > grouper->open[largest].bytes)
                largest = grouper->filling[i];
        if (!close_set(grouper, largest, closed, error))
            return false;
    }
    return true;
}

static bool add_group(Grouper *grouper, int index, const Span *span, int composition,
                      Error *error) {
    if (grouper->earlier_groups + index == MAX_GROUPS)
        return FAIL(
            error, "the pack would have more than %d groups%s", MAX_GROUPS,
            grouper->layout == LAYOUT_STANDARD
                ? "; the standard layout has one for each system, and --layout mixed far fewer"
                : "");
    Arena *arena = &grouper->scope_arena;
    int count = 1 + span->array_count;
    Array *arrays = ARENA_ARRAY(arena, Array, count, error);
    PagedBuffer *buffers = ARENA_ZEROED(arena, PagedBuffer, count, error);
    grouper->groups = arena_grow(arena, grouper->groups, index, sizeof(GroupInfo), error);
    grouper->open = arena_grow(arena, grouper->open, index, sizeof(OpenSet), error);
    grouper->filling = arena_grow(arena, grouper->filling, index, sizeof(int), error);
    if (!arrays || !buffers || !grouper->filling || !grouper->groups || !grouper->open)
        return false;
    arrays[0] = (Array){.name = TYPES_ARRAY, .type = NUMBER_I32, .width = span->atoms};
    size_t frame_bytes = array_row_bytes(&arrays[0]);
    for (int i = 1; i < count; i++) {
        const Array *from = &span->arrays[i - 1];
        int name = names_add(&grouper->array_names, from->name, error);
        if (name < 0)
            return false;
        arrays[i] = (Array){.name = grouper->array_names.names[name].text,
                            .type = from->type,
                            .width = from->width,
                            .data = NULL};
        frame_bytes += array_row_bytes(from);
    }
    grouper->groups[index] = (GroupInfo){.input = span->input,
                                         .atoms = span->atoms,
                                         .periodic = span->periodic,
                                         .one_composition = composition != NO_COMPOSITION,
                                         .arrays = arrays,
                                         .array_count = count};
    size_t capacity = MIN(SET_COORD_BYTES / array_row_bytes(span_array(span, "coord")),
                          grouper->set_bytes / frame_bytes);
    grouper->open[index] = (OpenSet){.arrays = buffers, .capacity = CLAMP(capacity, 1, SET_FRAMES)};
    return true;
}

// What frames must have in common to share a group.
typedef struct {
    int32_t composition, atoms, periodic;
    char rest[]; // in the standard layout the types; then the key of the arrays
} GroupKey;

static GroupKey *make_key(const Grouper *grouper, const Span *span, Arena *arena, size_t *bytes,
                          Error *error) {
    size_t type_bytes = grouper->layout == LAYOUT_STANDARD ? span->atoms * sizeof(int32_t) : 0;
    *bytes = sizeof(GroupKey) + type_bytes + arrays_key_bytes(span->arrays, span->array_count);
    GroupKey *key = arena_alloc(arena, *bytes, 1, error);
    if (!key)
        return NULL;
    *key = (GroupKey){.atoms = span->atoms, .periodic = span->periodic};
    arrays_write_key(span->arrays, span->array_count, key->rest + type_bytes);
    return key;
}

static bool add_frame(Grouper *grouper, OpenSet *open, const Span *span, int frame,
                      const int32_t *types, Error *error) {
    PagePool *pool = &grouper->pool;
    Run *run = &open->last_run;
    size_t before = pool->used_bytes;
    int64_t number = span->first_frame + frame;
    if (!open->frames || run->system != span->system || run->first_frame + run->frames != number) {
        if ((open->frames && !paged_buffer_append(&open->runs, pool, run, sizeof *run, error)) ||
            !paged_buffer_append(&open->paths, pool, span->path, strlen(span->path) + 1, error))
            return false;
        *run = (Run){.system = span->system, .first_frame = number};
    }
    if (!open->frames) {
        open->place = grouper->filling_count++;
        grouper->filling[open->place] = (int)(open - grouper->open);
    }
    run->frames++;
    open->frames++;
    bool ok =
        paged_buffer_append(&open->arrays[0], pool, types, span->atoms * sizeof *types, error);
    for (int i = 0; ok && i < span->array_count; i++) {
        size_t bytes = array_row_bytes(&span->arrays[i]);
        const char *row = (const char *)span->arrays[i].data + frame * bytes;
        ok = paged_buffer_append(&open->arrays[1 + i], pool, row, bytes, error);
    }
    open->bytes += pool->used_bytes - before;
    return ok;
}

// Translates the frame's types, and returns the number of its group, or -1.
static int find_group(Grouper *grouper, const Span *span, int frame, GroupKey *key,
                      size_t key_bytes, int32_t *types, Error *error) {
    if (!catalog_add_frame(&grouper->catalog, span, frame, types, &key->composition, error))
        return -1;
    if (grouper->layout == LAYOUT_STANDARD) {
        key->composition = NO_COMPOSITION;
        memcpy(key->rest, types, span->atoms * sizeof *types);
        for (int atom = 0; atom < span->atoms; atom++)
            if (types[atom] == PADDING_TYPE) {
                error_set(error, "it has padding atoms, which the standard layout cannot hold");
                span_prefix_error(span, frame, error);
                return -1;
            }
    }
    int known = grouper->keys.count;
    int index = names_add_bytes(&grouper->keys, key, key_bytes, error);
    return index == known && !add_group(grouper, index, span, key->composition, error) ? -1 : index;
}

// Scopes never come back, so their groups are forgotten.
static bool change_scope(Grouper *grouper, int64_t scope, SetList *closed, Error *error) {
    if (!grouper_shrink(grouper, 0, closed, error))
        return false;
    grouper->scope = scope;
    grouper->earlier_groups += grouper->keys.count;
    arena_reset(&grouper->scope_arena, MIB);
    grouper->keys = (Names){.arena = &grouper->scope_arena};
    return true;
}

bool grouper_add(Grouper *grouper, const Span *span, SetList *closed, Error *error) {
    int64_t scope = grouper->layout == LAYOUT_STANDARD ? span->system : span->input;
    if (scope != grouper->scope && !change_scope(grouper, scope, closed, error))
        return false;
    size_t key_bytes = 0;
    GroupKey *key = make_key(grouper, span, closed->arena, &key_bytes, error);
    int32_t *types = ARENA_ARRAY(closed->arena, int32_t, span->atoms, error);
    if (!key || !types)
        return false;
    for (int frame = 0, index = 0; frame < span->frames; frame++) {
        if (frame == 0 || !span->same_types)
            index = find_group(grouper, span, frame, key, key_bytes, types, error);
        if (index < 0)
            return false;
        OpenSet *open = &grouper->open[index];
        if (!add_frame(grouper, open, span, frame, types, error) ||
            (open->frames == open->capacity && !close_set(grouper, index, closed, error)) ||
            !grouper_shrink(grouper, grouper->open_limit, closed, error))
            return false;
    }
    return true;
}
