#include "formats/data/pack/index.h"

#include "base/text.h"
#include "base/util.h"
#include "formats/data/arrays/array_table.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#define MAX_COUNT ((uint64_t)1 << 56)
#define MAX_SET_BYTES (MAX_FRAME_BYTES + (size_t)MAX_ATOMS * sizeof(int32_t))
enum { SUMMARY_ITEMS = 9 + INDEX_LIST_COUNT, SLICE_GROUPS = 4096 };

const char *layout_name(PackLayout layout) {
    return layout == LAYOUT_MIXED ? "mixed" : "standard";
}

bool layout_from_name(const char *name, PackLayout *layout) {
    *layout = strcmp(name, layout_name(LAYOUT_MIXED)) == 0 ? LAYOUT_MIXED : LAYOUT_STANDARD;
    return strcmp(name, layout_name(*layout)) == 0;
}

static void encode_group(const GroupInfo *group, RecordWriter *writer) {
    put_list(writer, 7);
    put_integer(writer, group->input);
    put_integer(writer, group->atoms);
    put_bool(writer, group->periodic);
    put_bool(writer, group->one_composition);
    put_integer(writer, group->sets);
    put_integer(writer, group->frames);
    put_list(writer, group->array_count);
    for (int i = 0; i < group->array_count; i++) {
        put_list(writer, 3);
        put_text(writer, group->arrays[i].name);
        put_text(writer, number_code(group->arrays[i].type));
        put_integer(writer, group->arrays[i].width);
    }
}

static bool has_valid_arrays(const GroupInfo *group) {
    Span view = {.arrays = group->arrays, .array_count = group->array_count};
    for (int i = 0; i < group->array_count; i++) {
        const Array *array = &group->arrays[i];
        bool or_multiple = false;
        int64_t width = array_expected_width(array->name, group->atoms, &or_multiple);
        bool unused = !group->periodic && strcmp(array->name, "box") == 0;
        if (width && !unused && (or_multiple ? array->width % width : array->width != width))
            return false;
    }
    return group->array_count > 0 && group->array_count <= MAX_ARRAYS + 1 &&
           span_array(&view, TYPES_ARRAY) == group->arrays && group->arrays->type == NUMBER_I32 &&
           span_array(&view, "coord") && (!group->periodic || span_array(&view, "box"));
}

static void decode_group(Cursor record, const PackSummary *summary, GroupInfo *group) {
    group->input = summary->part.first_input + (int)take_integer(&record, 0, INT32_MAX / 2);
    group->atoms = (int)take_integer(&record, 1, MAX_ATOMS);
    group->periodic = take_bool(&record);
    group->one_composition = take_bool(&record);
    group->sets = (int)take_integer(&record, 1, MAX_SETS);
    group->frames = (int64_t)take_integer(&record, 1, MAX_COUNT / MAX_GROUPS * 64 / group->atoms);
    Cursor arrays = take_list(&record);
    group->arrays = take_room(&arrays, sizeof(Array));
    while (arrays.left) {
        Cursor fields = take_list(&arrays);
        Array *array = &group->arrays[group->array_count++];
        array->name = take_text(&fields);
        *record.failed |= !text_is_printable(array->name) || !*array->name ||
                          strchr(array->name, '/') || strlen(array->name) > NAME_MAX;
        *record.failed |= !number_from_code(take_text(&fields), &array->type);
        array->width = (int64_t)take_integer(&fields, 1, MAX_FRAME_BYTES);
    }
    *record.failed =
        *record.failed || group->input >= summary->input_count || !has_valid_arrays(group);
}

// All that comes before the first group.
static void encode_head(const PackSummary *summary, RecordWriter *writer) {
    put_list(writer, SUMMARY_ITEMS);
    put_text(writer, compression_name(summary->compression));
    put_text(writer, layout_name(summary->layout));
    put_list(writer, 4);
    put_integer(writer, summary->part.number);
    put_integer(writer, summary->part.count);
    put_integer(writer, summary->part.plan);
    put_integer(writer, summary->part.first_input);
    put_bool(writer, summary->is_shard);
    put_list(writer, summary->shard_count);
    for (int i = 0; i < summary->shard_count; i++) {
        put_list(writer, 3);
        put_path(writer, summary->shards[i].name);
        put_integer(writer, summary->shards[i].hash);
        put_integer(writer, summary->shards[i].first_system);
    }
    put_integer(writer, summary->systems);
    put_list(writer, summary->input_count);
    for (int i = 0; i < summary->input_count; i++)
        put_path(writer, summary->inputs[i]);
    put_list(writer, summary->type_count);
    for (int i = 0; i < summary->type_count; i++) {
        put_list(writer, 3);
        put_text(writer, summary->types[i].name);
        put_integer(writer, summary->types[i].atoms);
        put_integer(writer, summary->types[i].frames);
    }
    put_list(writer, summary->group_count);
}

int summary_slice_count(const PackSummary *summary) {
    return 1 + summary->group_count / SLICE_GROUPS;
}

void summary_encode(const PackSummary *summary, int slice, RecordWriter *writer) {
    if (slice == 0)
        encode_head(summary, writer);
    for (int i = slice * SLICE_GROUPS; i < MIN((slice + 1) * SLICE_GROUPS, summary->group_count);
         i++) {
        GroupInfo group = summary_group(summary, i);
        encode_group(&group, writer);
    }
    if (slice + 1 < summary_slice_count(summary))
        return;
    for (int list = 0; list < INDEX_LIST_COUNT; list++) {
        put_list(writer, summary->block_count[list]);
        for (int i = 0; i < summary->block_count[list]; i++) {
            put_list(writer, 2);
            put_integer(writer, summary->blocks[list][i].bytes);
            put_integer(writer, summary->blocks[list][i].hash);
        }
    }
}

static void decode_part(Cursor fields, PartInfo *part) {
    part->number = (int)take_integer(&fields, 0, MAX_PARTS);
    part->count = (int)take_integer(&fields, part->number, part->number ? MAX_PARTS : 0);
    part->plan = take_integer(&fields, 0, UINT64_MAX);
    part->first_input = (int)take_integer(&fields, 0, INT32_MAX / 2);
}

static void decode_shards(Cursor list, PackSummary *summary) {
    summary->shards = take_room(&list, sizeof(ShardInfo));
    while (list.left) {
        Cursor fields = take_list(&list);
        ShardInfo *shard = &summary->shards[summary->shard_count++];
        shard->name = take_text(&fields);
        shard->hash = take_integer(&fields, 0, UINT64_MAX);
        shard->first_system = (int64_t)take_integer(&fields, 0, MAX_COUNT);
        *list.failed |= !*shard->name || strchr(shard->name, '/');
    }
}

static Cursor next_list(RecordStream *stream, Arena *arena) {
    Cursor item = record_stream_item(stream, arena);
    return take_list(&item);
}

static void decode_head(RecordStream *stream, Arena *arena, PackSummary *summary) {
    stream->failed |= record_stream_list(stream) < SUMMARY_ITEMS;
    Cursor item = record_stream_item(stream, arena);
    stream->failed |= !compression_from_name(take_text(&item), &summary->compression);
    item = record_stream_item(stream, arena);
    stream->failed |= !layout_from_name(take_text(&item), &summary->layout);
    decode_part(next_list(stream, arena), &summary->part);
    item = record_stream_item(stream, arena);
    summary->is_shard = take_bool(&item);
    decode_shards(next_list(stream, arena), summary);
    item = record_stream_item(stream, arena);
    summary->systems = (int64_t)take_integer(&item, 0, MAX_COUNT >> 16);

    Cursor list = next_list(stream, arena);
    summary->inputs = take_room(&list, sizeof(char *));
    while (list.left)
        summary->inputs[summary->input_count++] = take_text(&list);

    list = next_list(stream, arena);
    summary->types = take_room(&list, sizeof(TypeInfo));
    while (list.left) {
        Cursor fields = take_list(&list);
        TypeInfo *type = &summary->types[summary->type_count++];
        type->name = take_text(&fields);
        type->atoms = (int64_t)take_integer(&fields, 0, MAX_COUNT / 16);
        type->frames = (int64_t)take_integer(&fields, 0, MAX_COUNT);
        stream->failed |= !text_is_printable(type->name) || summary->type_count > MAX_TYPES;
    }
}

static bool decode_groups(RecordStream *stream, Arena *arena, PackSummary *summary, Error *error) {
    const int count = record_stream_list(stream);
    stream->failed |= count > MAX_GROUPS || (count == 0) == (summary->shard_count == 0);
    for (ArenaMark mark = arena->top; !stream->failed && summary->group_count < count;
         arena_rewind(arena, mark)) {
        GroupInfo group = {0};
        decode_group(next_list(stream, arena), summary, &group);
        if (!stream->failed && !group_table_add(summary->groups, group, error))
            return false;
        summary->group_count++;
        summary->frames += group.frames;
    }
    return true;
}

bool summary_decode(RecordStream *stream, GroupTable *groups, Arena *arena, PackSummary *summary,
                    Error *error) {
    *summary = (PackSummary){.groups = groups, .first_group = groups->count};
    decode_head(stream, arena, summary);
    if (!decode_groups(stream, arena, summary, error))
        return false;
    for (int kind = 0; kind < INDEX_LIST_COUNT; kind++) {
        Cursor list = next_list(stream, arena);
        summary->blocks[kind] = take_room(&list, sizeof(BlockInfo));
        while (list.left) {
            Cursor fields = take_list(&list);
            BlockInfo *block = &summary->blocks[kind][summary->block_count[kind]++];
            block->bytes = take_integer(&fields, 1, MAX_SET_BYTES);
            block->hash = take_integer(&fields, 0, UINT64_MAX);
        }
    }
    return true;
}

void set_info_encode(const SetInfo *set, int array_count, RecordWriter *writer) {
    put_list(writer, 4);
    put_integer(writer, set->group);
    put_integer(writer, set->number);
    put_list(writer, array_count);
    for (int i = 0; i < array_count; i++)
        put_integer(writer, set->hashes[i]);
    put_list(writer, set->run_count);
    for (const Run *run = set->runs; run < set->runs + set->run_count; run++) {
        put_list(writer, 4);
        put_integer(writer, run->system);
        put_path(writer, run->path);
        put_integer(writer, run->first_frame);
        put_integer(writer, run->frames);
    }
}

void set_info_decode(Cursor record, const PackSummary *summary, SetInfo *set) {
    *set = (SetInfo){0};
    set->group = (int)take_integer(&record, 0, MAX_GROUPS);
    *record.failed |= set->group >= summary->group_count;
    if (*record.failed)
        return;
    set->group_info = summary_group(summary, set->group);
    const GroupInfo *group = &set->group_info;
    set->number = (int)take_integer(&record, 0, group->sets - 1);

    Cursor list = take_list(&record);
    *record.failed |= list.left != group->array_count;
    set->hashes = take_room(&list, sizeof(uint64_t));
    for (int i = 0; list.left; i++)
        set->hashes[i] = take_integer(&list, 0, UINT64_MAX);

    size_t frame_bytes = 1;
    for (int i = 0; i < group->array_count; i++)
        frame_bytes += array_row_bytes(&group->arrays[i]);
    list = take_list(&record);
    set->runs = take_room(&list, sizeof(Run));
    while (list.left) {
        Cursor fields = take_list(&list);
        Run *run = &set->runs[set->run_count++];
        run->system = (int64_t)take_integer(&fields, 0, MAX_COUNT);
        run->path = take_text(&fields);
        run->first_frame = (int64_t)take_integer(&fields, 0, MAX_COUNT);
        run->frames =
            (int)take_integer(&fields, 1, (MAX_SET_BYTES + 1) / frame_bytes - set->frames);
        set->frames += run->frames;
    }
    *record.failed |= set->frames == 0;
}

const char *group_path(char path[PACK_PATH_SIZE], int group, const char *member) {
    snprintf(path, PACK_PATH_SIZE, "group.%06d%s%s", group, *member ? "/" : "", member);
    return path;
}

const char *set_path(char path[PACK_PATH_SIZE], const SetInfo *set, const char *array) {
    snprintf(path, PACK_PATH_SIZE, "group.%06d/set.%06d%s%s%s", set->group, set->number,
             *array ? "/" : "", array, *array ? ".npy" : "");
    return path;
}

const char *block_path(char path[PACK_PATH_SIZE], IndexList list, int block) {
    snprintf(path, PACK_PATH_SIZE, INDEX_GROUP "/%s.%06d", list == INDEX_SETS ? "sets" : "systems",
             block);
    return path;
}
