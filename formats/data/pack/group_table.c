#include "formats/data/pack/group_table.h"

#include "base/util.h"

#include <string.h>

#define MOST_MEMORY (8 * MIB) // groups are used nearly in order

void group_table_start(GroupTable *table, Budget *budget) {
    *table =
        (GroupTable){.groups = disk_array_new(sizeof(GroupInfo),
                                              MIN(disk_array_share(budget), MOST_MEMORY), budget),
                     .arena.budget = budget,
                     .scratch.budget = budget,
                     .keys.arena = &table->arena};
}

void group_table_free(GroupTable *table) {
    disk_array_free(&table->groups);
    arena_free(&table->arena);
    arena_free(&table->scratch);
}

size_t arrays_key_bytes(const Array *arrays, int count) {
    size_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += sizeof(int64_t) + 1 + strlen(arrays[i].name) + 1;
    return bytes;
}

void arrays_write_key(const Array *arrays, int count, char *key) {
    for (const Array *array = arrays; array < arrays + count; array++) {
        key = mempcpy(key, &array->width, sizeof(int64_t));
        *key++ = (char)array->type;
        key = stpcpy(key, array->name) + 1;
    }
}

static Array *copy_arrays(const GroupInfo *group, Arena *arena, Error *error) {
    Array *copy = arena_copy(arena, group->arrays, group->array_count * sizeof *copy, error);
    for (int i = 0; copy && i < group->array_count; i++) {
        copy[i].data = NULL;
        copy[i].name = arena_printf(arena, error, "%s", copy[i].name);
        if (!copy[i].name)
            return NULL;
    }
    return copy;
}

// NULL on failure.
static Array *shared_arrays(GroupTable *table, const GroupInfo *group, Error *error) {
    size_t bytes = arrays_key_bytes(group->arrays, group->array_count);
    arena_reset(&table->scratch, SIZE_MAX);
    char *key = arena_alloc(&table->scratch, bytes, 1, error);
    if (!key)
        return NULL;
    arrays_write_key(group->arrays, group->array_count, key);
    int known = table->keys.count, index = names_add_bytes(&table->keys, key, bytes, error);
    if (index < 0 ||
        (index == known && !ARENA_PUSH(&table->arena, table->lists, known,
                                       copy_arrays(group, &table->arena, error), error)))
        return NULL;
    return table->lists[index];
}

bool group_table_add(GroupTable *table, GroupInfo group, Error *error) {
    group.arrays = shared_arrays(table, &group, error);
    if (!group.arrays)
        return false;
    table->most_atoms = MAX(table->most_atoms, group.atoms);
    disk_array_set(&table->groups, table->count++, &group);
    return group_table_check(table, error);
}

int group_table_add_set(GroupTable *table, int index, int frames) {
    GroupInfo group = group_table_get(table, index);
    group.sets++;
    group.frames += frames;
    disk_array_set(&table->groups, index, &group);
    return group.sets - 1;
}

GroupInfo group_table_get(GroupTable *table, int index) {
    GroupInfo group;
    disk_array_get(&table->groups, index, &group);
    return group;
}

bool group_table_check(const GroupTable *table, Error *error) {
    return disk_array_check(&table->groups, error);
}
