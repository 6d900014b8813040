#include "pack/info.h"

#include "base/names.h"
#include "base/text.h"
#include "base/trees/json.h"
#include "base/util.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int64_t frames, sets;
    double array_bytes;
} Totals;

static Totals add_up(const PackSummary *summary, int first_group, int end_group) {
    Totals totals = {0};
    for (int i = first_group; i < end_group; i++) {
        const GroupInfo group = summary_group(summary, i);
        totals.frames += group.frames;
        totals.sets += group.sets;
        for (int j = 0; j < group.array_count; j++)
            totals.array_bytes += (double)group.frames * (double)array_row_bytes(&group.arrays[j]);
    }
    return totals;
}

static int64_t count_atoms(const PackSummary *summary) {
    int64_t atoms = 0;
    for (int i = 0; i < summary->type_count; i++)
        atoms += summary->types[i].atoms;
    return atoms;
}

static int64_t file_bytes(const PackFile *pack) {
    int64_t bytes = pack_is_manifest(pack) ? pack->head.bytes : 0;
    for (int i = 0; i < pack->shard_count; i++)
        bytes += pack->shards[i].bytes;
    return bytes;
}

// An input's groups are contiguous.
static int end_of_input(const PackSummary *summary, int input, int first_group) {
    while (first_group < summary->group_count && summary_group(summary, first_group).input == input)
        first_group++;
    return first_group;
}

static const char *type_name(const PackSummary *summary, int type, char number[16]) {
    snprintf(number, 16, "%d", type);
    return summary_has_names(summary) ? summary->types[type].name : number;
}

// One line for each array name and number type.
static void write_arrays(const PackSummary *summary, FILE *out) {
    Arena arena = {0};
    Error error;
    Names kinds = {.arena = &arena};
    int64_t *frames = NULL;
    int count = 0;
    for (int number = 0; number < summary->group_count; number++) {
        const GroupInfo group = summary_group(summary, number);
        for (int i = 1; i < group.array_count; i++) {
            char text[PACK_PATH_SIZE];
            snprintf(text, sizeof text, "%-24s %-6s", group.arrays[i].name,
                     number_code(group.arrays[i].type));
            int kind = names_add(&kinds, text, &error);
            if (kind < 0 || (kind >= count && !ARENA_PUSH(&arena, frames, count, 0, &error))) {
                arena_free(&arena);
                return;
            }
            frames[kind] += group.frames;
        }
    }
    fprintf(out, "\n%-24s %-6s %12s\n", "array", "dtype", "frames");
    for (int kind = 0; kind < count; kind++)
        fprintf(out, "%s %12" PRId64 "\n", kinds.names[kind].text, frames[kind]);
    arena_free(&arena);
}

static void write_shards(const PackFile *pack, FILE *out) {
    fprintf(out, "\n%d shards, for a training input:\n\"systems\": [", pack->shard_count);
    for (int i = 0; i < pack->shard_count; i++) {
        json_t *path = json_text(pack->shards[i].path);
        fputs(i ? ",\n    " : "\n    ", out);
        json_dumpf(path, out, JSON_ENCODE_ANY);
        json_decref(path);
    }
    fputs("\n]\n", out);
}

bool pack_info_write_text(const PackFile *pack, FILE *out, Error *error) {
    const PackSummary *summary = &pack->summary;
    Totals totals = add_up(summary, 0, summary->group_count);
    fprintf(out, "systems      %" PRId64 "\n", summary->systems);
    fprintf(out, "frames       %" PRId64 "\n", totals.frames);
    fprintf(out, "atoms        %" PRId64 "\n", count_atoms(summary));
    fprintf(out, "groups       %d, with %" PRId64 " sets\n", summary->group_count, totals.sets);
    fprintf(out, "size         %.2f MB, for %.2f MB of arrays\n", (double)file_bytes(pack) / 1e6,
            totals.array_bytes / 1e6);
    fprintf(out, "compression  %s\n", compression_name(summary->compression));
    fprintf(out, "layout       %s\n", layout_name(summary->layout));
    fprintf(out, "format       %d, hash %016" PRIx64 "\n", PACK_FORMAT_VERSION, pack->head.hash);

    fprintf(out, "\n%-16s %14s %12s\n", "type", "atoms", "frames");
    for (int i = 0; i < summary->type_count; i++) {
        char number[16];
        fprintf(out, "%-16s %14" PRId64 " %12" PRId64 "\n", type_name(summary, i, number),
                summary->types[i].atoms, summary->types[i].frames);
    }
    write_arrays(summary, out);

    fprintf(out, "\n%-31s %12s  input\n", "groups (for auto_prob)", "frames");
    for (int input = 0, first = 0, end; input < summary->input_count; input++, first = end) {
        char range[32];
        end = end_of_input(summary, input, first);
        snprintf(range, sizeof range, "%d:%d", first, end);
        fprintf(out, "%-31s %12" PRId64 "  ", range, add_up(summary, first, end).frames);
        text_write_printable(out, summary->inputs[input]);
        fputc('\n', out);
    }
    if (pack_is_manifest(pack))
        write_shards(pack, out);
    return group_table_check(&pack->groups, error);
}

static json_t *group_json(const GroupInfo *group, int shard, int index) {
    char path[PACK_PATH_SIZE];
    json_t *arrays = json_array();
    for (const Array *array = group->arrays; array < group->arrays + group->array_count; array++)
        arrays = json_appended(arrays, json_pack("{ss ss sI}", "name", array->name, "dtype",
                                                 number_code(array->type), "width",
                                                 (json_int_t)array->width));
    return json_pack("{ss si si si sb sb si sI so}", "name", group_path(path, index, ""), "shard",
                     shard, "input", group->input, "atoms", group->atoms, "periodic",
                     group->periodic, "one_composition", group->one_composition, "sets",
                     group->sets, "frames", (json_int_t)group->frames, "arrays", arrays);
}

static json_t *totals_json(const PackFile *pack) {
    const PackSummary *summary = &pack->summary;
    json_t *types = json_array();
    for (int i = 0; i < summary->type_count; i++) {
        char number[16];
        types = json_appended(types, json_pack("{ss sI sI}", "name", type_name(summary, i, number),
                                               "atoms", (json_int_t)summary->types[i].atoms,
                                               "frames", (json_int_t)summary->types[i].frames));
    }
    json_t *inputs = json_array();
    for (int input = 0, first = 0, end; input < summary->input_count; input++, first = end) {
        end = end_of_input(summary, input, first);
        inputs = json_appended(inputs,
                               json_pack("{so s[ii] sI}", "path", json_text(summary->inputs[input]),
                                         "groups", first, end, "frames",
                                         (json_int_t)add_up(summary, first, end).frames));
    }
    json_t *shards = json_array();
    for (int number = 0; number < pack->shard_count; number++)
        shards = json_appended(shards, json_text(pack->shards[number].path));
    char hash[32];
    snprintf(hash, sizeof hash, "%016" PRIx64, pack->head.hash);
    return json_pack("{si ss ss ss sI sI sI sI so so so}", "format_version", PACK_FORMAT_VERSION,
                     "hash", hash, "compression", compression_name(summary->compression), "layout",
                     layout_name(summary->layout), "bytes", (json_int_t)file_bytes(pack), "systems",
                     (json_int_t)summary->systems, "frames",
                     (json_int_t)add_up(summary, 0, summary->group_count).frames, "atoms",
                     (json_int_t)count_atoms(summary), "types", types, "inputs", inputs, "shards",
                     shards);
}

// The groups are written one at a time, since there may be one for each system.
bool pack_info_write_json(const PackFile *pack, json_t *more, FILE *out, Error *error) {
    json_t *head = totals_json(pack);
    char *text = json_object_update(head, more) == 0 ? json_dumps(head, JSON_INDENT(1)) : NULL;
    json_decref(head);
    json_decref(more);
    if (!text)
        return FAIL_NO_MEMORY(error);
    fprintf(out, "%.*s,\n \"groups\": [", (int)(strlen(text) - strlen("\n}")), text);
    free(text);
    for (int shard = 0; shard < pack->shard_count; shard++)
        for (int i = 0; i < pack->shards[shard].summary.group_count; i++) {
            const GroupInfo group = summary_group(&pack->shards[shard].summary, i);
            json_t *value = group_json(&group, shard, i);
            if (!value)
                return FAIL_NO_MEMORY(error);
            fputs(shard || i ? ",\n  " : "\n  ", out);
            json_dumpf(value, out, 0);
            json_decref(value);
        }
    fputs("\n ]\n}\n", out);
    return group_table_check(&pack->groups, error);
}

static bool write_rows(PackFile *pack, const SetInfo *set, int64_t *row, Arena *arena, FILE *out,
                       Error *error) {
    char group[PACK_PATH_SIZE];
    int input = set->group_info.input;
    group_path(group, set->group, "");
    for (const Run *run = set->runs; run < set->runs + set->run_count; run++) {
        const char *name = pack_file_system_name(pack, input, run->path, arena, error);
        if (!name)
            return false;
        for (int frame = 0; frame < run->frames; frame++) {
            text_write_csv_path(out, pack->shards[set->shard].path);
            fprintf(out, ",%s,%" PRId64 ",", group, (*row)++);
            text_write_csv_path(out, pack->summary.inputs[input]);
            fputc(',', out);
            text_write_csv_path(out, name);
            fprintf(out, ",%" PRId64 "\n", run->first_frame + frame);
        }
    }
    return true;
}

bool pack_info_write_frames(PackFile *pack, FILE *out, Error *error) {
    Arena arena = {.budget = pack->arena.budget};
    // So far, of each group.
    DiskArray rows = disk_array_new(sizeof(int64_t), disk_array_share(arena.budget), arena.budget);
    Next next = NEXT_READY;
    fputs("file,group,row,input,system,frame\n", out);
    for (SetInfo set; next == NEXT_READY; arena_reset(&arena, MIB)) {
        next = pack_file_next_set(pack, &arena, &set, error);
        if (next != NEXT_READY)
            break;
        const int group = pack->shards[set.shard].summary.first_group + set.group;
        int64_t row = 0;
        disk_array_get(&rows, group, &row);
        if (!disk_array_check(&rows, error) || !write_rows(pack, &set, &row, &arena, out, error))
            next = NEXT_FAILED;
        disk_array_set(&rows, group, &row);
    }
    disk_array_free(&rows);
    arena_free(&arena);
    return next == NEXT_END;
}
