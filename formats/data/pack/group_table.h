// The descriptions of a pack's groups. In the standard layout there is one for each system, so
// they are kept in a disk array, and groups with the same arrays share one list of them.
#pragma once

#include "base/files/disk_array.h"
#include "base/frames.h"
#include "base/names.h"

typedef struct {
    int input;
    int atoms;
    bool periodic;
    bool one_composition; // kept apart so that DeePMD-kit's sample sees a type
    Array *arrays;        // without data; TYPES_ARRAY comes first
    int array_count;
    int sets;
    int64_t frames;
} GroupInfo;

// Must not move once started. One thread uses it at a time.
typedef struct {
    DiskArray groups;
    int count;
    int most_atoms;
    Arena arena, scratch;
    Names keys;
    Array **lists; // goes with `keys`
} GroupTable;

void group_table_start(GroupTable *table, Budget *budget);
// Accepts a table that is all zero.
void group_table_free(GroupTable *table);

// Copies the group and its arrays. The copies of those last as long as the table.
bool group_table_add(GroupTable *table, GroupInfo group, Error *error);

// Counts one more set in a group, and returns how many it had.
int group_table_add_set(GroupTable *table, int index, int frames);

// After a failure, which group_table_check reports, groups read as zero.
GroupInfo group_table_get(GroupTable *table, int index);
bool group_table_check(const GroupTable *table, Error *error);

// The bytes that tell lists of arrays apart, and their number.
size_t arrays_key_bytes(const Array *arrays, int count);
void arrays_write_key(const Array *arrays, int count, char *key);
