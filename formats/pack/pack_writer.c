#include "formats/pack/pack_writer.h"

#include "base/util.h"

#include <string.h>

enum { BLOCK_BYTES = 256 * 1024 };

bool pack_writer_open(PackWriter *writer, const char *path, const char *name,
                      Compression compression, Budget *budget, Error *error) {
    *writer = (PackWriter){.encoder.compression = compression,
                           .arena.budget = budget,
                           .scratch = {.budget = budget, .block_bytes = MIB},
                           .summary.compression = compression};
    return h5_create(&writer->file, path, name, error) &&
           h5_make_group(&writer->file, INDEX_GROUP, error);
}

// Writes what the stream holds, if that is at least `least_bytes`.
static bool flush_stream(PackWriter *writer, Stream stream, size_t least_bytes, Error *error) {
    RecordWriter *records = &writer->streams[stream];
    PackSummary *summary = &writer->summary;
    if (records->buffer.size < least_bytes && !records->failed)
        return true;
    char path[PACK_PATH_SIZE];
    Blob block;
    Chunk chunk;
    arena_reset(&writer->scratch, MIB);
    if (!record_writer_take(records, &writer->scratch, &block, error) ||
        !chunk_encode(&writer->encoder, block, 1, &writer->scratch, &chunk, error) ||
        !h5_write_chunk(&writer->file, block_path(path, stream, summary->block_count[stream]),
                        NUMBER_U8, (int64_t)block.size, 0, summary->compression, chunk.stored,
                        error))
        return false;
    BlockInfo info = {block.size, chunk.hash};
    return ARENA_PUSH(&writer->arena, summary->blocks[stream], summary->block_count[stream], info,
                      error);
}

bool pack_writer_add_set(PackWriter *writer, const EncodedSet *set, Error *error) {
    char path[PACK_PATH_SIZE];
    uint64_t hashes[MAX_ARRAYS + 1];
    SetInfo info = set->info;
    if (info.number == 0 && !h5_make_group(&writer->file, group_path(path, info.group, ""), error))
        return false;
    if (!h5_make_group(&writer->file, set_path(path, &info, ""), error))
        return false;
    for (int i = 0; i < set->array_count; i++) {
        const Array *array = &set->arrays[i];
        // dpdata and users expect the energies as a vector.
        int64_t width = strcmp(array->name, "energy") == 0 ? 0 : array->width;
        if (!h5_write_chunk(&writer->file, set_path(path, &info, array->name), array->type,
                            info.frames, width, writer->summary.compression, set->chunks[i].stored,
                            error))
            return false;
        hashes[i] = set->chunks[i].hash;
    }
    info.hashes = hashes;
    set_info_encode(&info, set->array_count, &writer->streams[STREAM_SETS]);
    return flush_stream(writer, STREAM_SETS, BLOCK_BYTES, error);
}

bool pack_writer_add_system(PackWriter *writer, Blob record, Error *error) {
    writer->summary.systems++;
    put_encoded(&writer->streams[STREAM_SYSTEMS], record);
    return flush_stream(writer, STREAM_SYSTEMS, BLOCK_BYTES, error);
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

static bool describe_group(PackWriter *writer, int index, Error *error) {
    const GroupInfo *group = &writer->summary.groups[index];
    char path[PACK_PATH_SIZE];
    arena_reset(&writer->scratch, MIB);
    Blob zeros = {.size = group->atoms * sizeof(int32_t)};
    zeros.data = arena_zeroed(&writer->scratch, zeros.size, 1, error);
    if (!zeros.data || !h5_write_chunk(&writer->file, group_path(path, index, "type.raw"),
                                       NUMBER_I32, group->atoms, 0, COMPRESSION_NONE, zeros, error))
        return false;
    if (summary_has_names(&writer->summary) &&
        !write_type_map(writer, group_path(path, index, "type_map.raw"), error))
        return false;
    return group->periodic || h5_write_true(&writer->file, group_path(path, index, "nopbc"), error);
}

static bool write_summary(PackWriter *writer, Error *error) {
    RecordWriter record = {0};
    Encoder plain = {.compression = COMPRESSION_NONE};
    Blob bytes;
    Chunk chunk;
    summary_encode(&writer->summary, &record);
    return record_writer_take(&record, &writer->scratch, &bytes, error) &&
           chunk_encode(&plain, bytes, 1, &writer->scratch, &chunk, error) &&
           h5_write_chunk(&writer->file, SUMMARY_PATH, NUMBER_U8, (int64_t)bytes.size, 0,
                          COMPRESSION_NONE, bytes, error) &&
           h5_write_number(&writer->file, INDEX_GROUP, "format_version", PACK_FORMAT_VERSION,
                           error) &&
           h5_write_number(&writer->file, INDEX_GROUP, "summary_hash", chunk.hash, error);
}

bool pack_writer_finish(PackWriter *writer, const PackSummary *contents, Error *error) {
    PackSummary *summary = &writer->summary;
    summary->inputs = contents->inputs;
    summary->input_count = contents->input_count;
    summary->types = contents->types;
    summary->type_count = contents->type_count;
    summary->groups = contents->groups;
    summary->group_count = contents->group_count;
    for (int i = 0; i < summary->group_count; i++)
        if (!describe_group(writer, i, error))
            return false;
    return flush_stream(writer, STREAM_SETS, 1, error) &&
           flush_stream(writer, STREAM_SYSTEMS, 1, error) && write_summary(writer, error) &&
           h5_close(&writer->file, error);
}

void pack_writer_close(PackWriter *writer) {
    Error ignored; // the file is open only after a failure, and is about to be removed
    h5_close(&writer->file, &ignored);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        record_writer_free(&writer->streams[stream]);
    encoder_free(&writer->encoder);
    arena_free(&writer->arena);
    arena_free(&writer->scratch);
}
