#include "formats/data/pack/pack_writer.h"

#include "base/util.h"
#include "formats/data/arrays/array_table.h"
#include "formats/data/pack/seal.h"
#include "formats/data/pack/shard_files.h"

#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

enum {
    BLOCK_BYTES = 256 * 1024,
    OBJECT_BYTES = 512
}; // about the most that a dataset's header takes

// DeePMD-kit passes over a file without systems in silence, but stops at a system without sets.
#define DECOY "This_is_a_manifest._Train_on_the_shards_that_dppack_info_lists"

static bool create_file(H5File *file, const Output *output, Error *error) {
    if (!output->temporary[0])
        return FAIL(error, "%s: a pack must go to a regular file", output->name);
    return h5_create(file, output->temporary, output->name, error) &&
           h5_make_group(file, INDEX_GROUP, error);
}

static void forget_open_groups(PackWriter *writer) {
    arena_reset(&writer->open_arena, 64 * KIB);
    writer->open_groups = (Names){.arena = &writer->open_arena};
}

static bool start_shard(PackWriter *writer, const PackSummary *plan, Error *error) {
    arena_reset(&writer->arena, 0);
    memset(writer->types, 0, sizeof writer->types);
    forget_open_groups(writer);
    group_table_free(&writer->groups);
    group_table_start(&writer->groups, writer->arena.budget);
    writer->summary = (PackSummary){.compression = plan->compression,
                                    .layout = plan->layout,
                                    .part = plan->part,
                                    .inputs = plan->inputs,
                                    .input_count = plan->input_count,
                                    .types = writer->types,
                                    .groups = &writer->groups};
    return create_file(&writer->file, writer->output, error);
}

bool pack_writer_open(PackWriter *writer, Output *output, const PackSummary *plan,
                      size_t shard_bytes, ShardList *finished, Budget *budget, Error *error) {
    *writer = (PackWriter){.output = output,
                           .shard_bytes = shard_bytes,
                           .finished = finished,
                           .encoder.compression = plan->compression,
                           .arena.budget = budget,
                           .open_arena.budget = budget,
                           .scratch = {.budget = budget, .block_bytes = MIB}};
    for (int i = 0; i < plan->input_count; i++)
        writer->input_bytes += strlen(plan->inputs[i]) + 4;
    return start_shard(writer, plan, error);
}

// Writes what the list holds, if that is at least `least_bytes`.
static bool flush_list(PackWriter *writer, IndexList list, size_t least_bytes, Error *error) {
    RecordWriter *records = &writer->lists[list];
    PackSummary *summary = &writer->summary;
    if (records->buffer.size < least_bytes && !records->failed)
        return true;
    char path[PACK_PATH_SIZE];
    Blob block;
    Chunk chunk;
    arena_reset(&writer->scratch, MIB);
    if (!record_writer_take(records, &writer->scratch, &block, error) ||
        !chunk_encode(&writer->encoder, block, 1, &writer->scratch, &chunk, error) ||
        !h5_write_chunk(&writer->file, block_path(path, list, summary->block_count[list]),
                        NUMBER_U8, (int64_t)block.size, 0, summary->compression, chunk.stored,
                        error))
        return false;
    BlockInfo info = {.bytes = block.size, .hash = chunk.hash};
    return ARENA_PUSH(&writer->arena, summary->blocks[list], summary->block_count[list], info,
                      error);
}

bool pack_writer_add_system(PackWriter *writer, Blob record, Error *error) {
    writer->summary.systems++;
    put_encoded(&writer->lists[INDEX_SYSTEMS], record);
    return flush_list(writer, INDEX_SYSTEMS, BLOCK_BYTES, error);
}

static bool write_type_map(PackWriter *writer, const char *path, Error *error) {
    const PackSummary *summary = &writer->summary;
    size_t size = 0;
    for (int i = 0; i < summary->type_count; i++)
        size = MAX(size, strlen(summary->types[i].name));
    char *texts = arena_zeroed(&writer->scratch, summary->type_count + 1, size, error);
    if (!texts)
        return false;
    for (int i = 0; i < summary->type_count; i++)
        stpcpy(texts + i * size, summary->types[i].name);
    return h5_write_texts(&writer->file, path, texts, summary->type_count, size, error);
}

static bool write_types(H5File *file, const char *path, Blob types, Error *error) {
    return h5_write_chunk(file, path, NUMBER_I32, (int64_t)(types.size / sizeof(int32_t)), 0,
                          COMPRESSION_NONE, types, error);
}

static bool encode_slice(const PackSummary *summary, int slice, Arena *arena, Blob *bytes,
                         Error *error) {
    RecordWriter record = {0};
    arena_reset(arena, 0);
    summary_encode(summary, slice, &record);
    return record_writer_take(&record, arena, bytes, error) &&
           (!summary->groups || group_table_check(summary->groups, error));
}

// The slices are encoded twice, since the dataset needs their size first.
static bool write_summary(H5File *file, const PackSummary *summary, uint64_t *hash, Error *error) {
    XXH3_state_t *state = XXH3_createState();
    if (!state)
        return FAIL_NO_MEMORY(error);
    XXH3_64bits_reset(state);
    const int slices = summary_slice_count(summary);
    Arena arena = {0};
    Blob bytes = {0};
    size_t size = 0;
    bool ok = true;
    for (int i = 0; i < slices && (ok = encode_slice(summary, i, &arena, &bytes, error)); i++) {
        XXH3_64bits_update(state, bytes.data, bytes.size);
        size += bytes.size;
    }
    *hash = XXH3_64bits_digest(state);
    XXH3_freeState(state);
    ok = ok && (slices == 1 ? h5_write_chunk(file, SUMMARY_PATH, NUMBER_U8, (int64_t)size, 0,
                                             COMPRESSION_NONE, bytes, error)
                            : h5_reserve_bytes(file, SUMMARY_PATH, size, error));
    size_t offset = 0;
    for (int i = 0; ok && slices > 1 && i < slices; i++, offset += bytes.size)
        ok = encode_slice(summary, i, &arena, &bytes, error) &&
             h5_write_bytes(file, SUMMARY_PATH, offset, bytes, error);
    arena_free(&arena);
    return ok;
}

static bool end_file(H5File *file, const Output *output, const PackSummary *summary,
                     uint64_t *summary_hash, uint64_t *file_hash, Error *error) {
    return write_summary(file, summary, summary_hash, error) &&
           h5_write_number(file, INDEX_GROUP, "format_version", PACK_FORMAT_VERSION, error) &&
           h5_write_number(file, INDEX_GROUP, "summary_hash", *summary_hash, error) &&
           h5_close(file, error) && seal_write(output->temporary, output->name, file_hash, error);
}

static bool end_shard(PackWriter *writer, bool is_shard, Error *error) {
    char path[PACK_PATH_SIZE];
    PackSummary *summary = &writer->summary;
    for (int i = 0; summary_has_names(summary) && i < summary->group_count; i++) {
        arena_reset(&writer->scratch, MIB);
        if (!write_type_map(writer, group_path(path, i, "type_map.raw"), error))
            return false;
    }
    ShardList *list = writer->finished;
    ShardInfo shard = {0};
    uint64_t file_hash = 0;
    summary->is_shard = is_shard;
    if (!flush_list(writer, INDEX_SETS, 1, error) || !flush_list(writer, INDEX_SYSTEMS, 1, error) ||
        !end_file(&writer->file, writer->output, summary, &shard.hash, &file_hash, error))
        return false;
    struct stat status;
    list->bytes += stat(writer->output->temporary, &status) == 0 ? status.st_size : 0;
    if (!is_shard)
        return true;
    shard.name = shard_name(writer->output, list->count, file_hash, &list->arena, error);
    return shard.name && output_set_aside(writer->output, error) &&
           ARENA_PUSH(&list->arena, list->shards, list->count, shard, error);
}

// At least what the shard would take if it ended after this set.
static size_t size_with(PackWriter *writer, const EncodedSet *set) {
    const PackSummary *summary = &writer->summary;
    size_t name_bytes = 0;
    for (int i = 0; i < set->type_count; i++)
        name_bytes = MAX(name_bytes, strlen(set->types[i].name));
    size_t bytes = h5_size(&writer->file) + 8 * KIB + set->group.atoms * sizeof(int32_t) +
                   (summary->group_count + 1) * (2 * OBJECT_BYTES + set->type_count * name_bytes);
    for (int i = 0; i < set->group.array_count; i++)
        bytes += set->chunks[i].stored.size + OBJECT_BYTES;
    for (int i = 0; i < set->info.run_count; i++)
        bytes += strlen(set->info.runs[i].path) + sizeof(Run);
    for (int list = 0; list < INDEX_LIST_COUNT; list++)
        bytes += writer->lists[list].buffer.size;
    return bytes + writer->input_bytes;
}

static bool begin_group(PackWriter *writer, const EncodedSet *set, Error *error) {
    char path[PACK_PATH_SIZE];
    PackSummary *summary = &writer->summary;
    int index = summary->group_count++;
    Blob types = {set->arrays[0].data, array_row_bytes(&set->arrays[0])};
    arena_reset(&writer->scratch, MIB);
    if (summary->layout == LAYOUT_MIXED)
        types.data = arena_zeroed(&writer->scratch, types.size, 1, error);
    return types.data && h5_make_group(&writer->file, group_path(path, index, ""), error) &&
           write_types(&writer->file, group_path(path, index, "type.raw"), types, error) &&
           (set->group.periodic ||
            h5_write_true(&writer->file, group_path(path, index, "nopbc"), error)) &&
           group_table_add(&writer->groups, set->group, error);
}

static void add_types(PackWriter *writer, const EncodedSet *set) {
    writer->summary.type_count = set->type_count;
    for (int i = 0; i < set->type_count; i++) {
        writer->types[i].name = set->types[i].name;
        writer->types[i].atoms += set->types[i].atoms;
        writer->types[i].frames += set->types[i].frames;
    }
}

static bool write_set(PackWriter *writer, const EncodedSet *set, SetInfo *info, Error *error) {
    char path[PACK_PATH_SIZE];
    if (!h5_make_group(&writer->file, set_path(path, info, ""), error))
        return false;
    for (int i = 0; i < set->group.array_count; i++) {
        const Array *array = &set->arrays[i];
        // dpdata and users expect the energies as a vector.
        int64_t width = array_is_scalar(array->name) ? 0 : array->width;
        info->hashes[i] = set->chunks[i].hash;
        if ((i > 0 || writer->summary.layout == LAYOUT_MIXED) &&
            !h5_write_chunk(&writer->file, set_path(path, info, array->name), array->type,
                            info->frames, width, writer->summary.compression, set->chunks[i].stored,
                            error))
            return false;
    }
    set_info_encode(info, set->group.array_count, &writer->lists[INDEX_SETS]);
    return flush_list(writer, INDEX_SETS, BLOCK_BYTES, error);
}

bool pack_writer_add_set(PackWriter *writer, const EncodedSet *set, Error *error) {
    PackSummary *summary = &writer->summary;
    if (summary->group_count && size_with(writer, set) > writer->shard_bytes &&
        (!end_shard(writer, true, error) || !start_shard(writer, summary, error)))
        return false;
    uint64_t hashes[MAX_ARRAYS + 1];
    SetInfo info = set->info;
    info.hashes = hashes;
    if (set->oldest_group != writer->oldest_group)
        forget_open_groups(writer);
    writer->oldest_group = set->oldest_group;
    const int closed = summary->group_count - writer->open_groups.count;
    const int open =
        names_add_bytes(&writer->open_groups, &set->info.group, sizeof info.group, error);
    info.group = closed + open;
    if (open < 0 || (info.group == summary->group_count && !begin_group(writer, set, error)))
        return false;
    info.number = group_table_add_set(&writer->groups, info.group, info.frames);
    if (!group_table_check(&writer->groups, error))
        return false;
    if (info.number == MAX_SETS)
        return FAIL(error, "a group would have more than %d sets; lower --shard-size", MAX_SETS);
    add_types(writer, set);
    return write_set(writer, set, &info, error);
}

bool pack_writer_finish(PackWriter *writer, Error *error) {
    ShardList *list = writer->finished;
    if (!end_shard(writer, list->count > 0, error))
        return false;
    PackSummary plan = writer->summary;
    plan.shards = list->shards;
    plan.shard_count = list->count;
    return !list->count || pack_write_manifest(writer->output, &plan, error);
}

bool pack_write_manifest(Output *output, const PackSummary *plan, Error *error) {
    PackSummary summary = {.compression = plan->compression,
                           .layout = plan->layout,
                           .part = plan->part,
                           .inputs = plan->inputs,
                           .input_count = plan->input_count,
                           .shards = plan->shards,
                           .shard_count = plan->shard_count};
    H5File file = {0};
    uint64_t summary_hash = 0, file_hash = 0;
    int32_t type = 0;
    bool ok = create_file(&file, output, error) && h5_make_group(&file, DECOY, error) &&
              write_types(&file, DECOY "/type.raw", (Blob){&type, sizeof type}, error) &&
              end_file(&file, output, &summary, &summary_hash, &file_hash, error);
    Error ignored; // the file is still open only after a failure
    h5_close(&file, &ignored);
    return ok;
}

void pack_writer_close(PackWriter *writer) {
    Error ignored; // the file is open only after a failure, and is about to be removed
    h5_close(&writer->file, &ignored);
    for (int list = 0; list < INDEX_LIST_COUNT; list++)
        record_writer_free(&writer->lists[list]);
    encoder_free(&writer->encoder);
    group_table_free(&writer->groups);
    arena_free(&writer->open_arena);
    arena_free(&writer->arena);
    arena_free(&writer->scratch);
}
