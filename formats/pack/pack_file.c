#include "formats/pack/pack_file.h"

#include "base/util.h"

#include <inttypes.h>

static size_t stored_limit(size_t bytes) {
    return bytes + bytes / 64 + 4 * KIB;
}

static bool check_version(PackFile *pack, Error *error) {
    bool is_pack = false;
    uint64_t version = 0;
    if (!h5_exists(&pack->file, INDEX_GROUP, &is_pack, error))
        return false;
    if (!is_pack)
        return FAIL(error, "%s: an HDF5 file, but not one that dppack wrote", pack->file.name);
    if (!h5_read_number(&pack->file, INDEX_GROUP, "format_version", &version, error))
        return false;
    return version == PACK_FORMAT_VERSION ||
           FAIL(error,
                "%s has pack format %" PRIu64 "; this release reads format %d, so upgrade it",
                pack->file.name, version, PACK_FORMAT_VERSION);
}

static bool damaged_index(const PackFile *pack, Error *error) {
    return FAIL(error, "%s: the index is damaged, or too large for --memory", pack->file.name);
}

bool pack_file_open(PackFile *pack, const char *path, Budget *budget, Error *error) {
    *pack = (PackFile){.arena.budget = budget, .block_arena.budget = budget};
    Chunk chunk;
    if (!h5_open(&pack->file, path, error) || !check_version(pack, error) ||
        !h5_read_number(&pack->file, INDEX_GROUP, "summary_hash", &pack->hash, error) ||
        !h5_read_chunk(&pack->file, SUMMARY_PATH, GIB, &pack->block_arena, &chunk.stored, error))
        return false;
    chunk.hash = pack->hash;
    if (!chunk_decode(COMPRESSION_NONE, &chunk, chunk.stored.size, 1, &pack->block_arena, error))
        return FAIL_IN(error, "%s: " SUMMARY_PATH, path);

    bool failed = false;
    size_t offset = 0;
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    summary_decode(record_read(chunk.stored, &offset, &unpacked, &pack->arena, &failed),
                   &pack->summary);
    msgpack_unpacked_destroy(&unpacked);
    return !failed || damaged_index(pack, error);
}

void pack_file_close(PackFile *pack) {
    Error ignored; // nothing was written
    h5_close(&pack->file, &ignored);
    arena_free(&pack->arena);
    arena_free(&pack->block_arena);
}

static bool read_block(PackFile *pack, Error *error) {
    char path[PACK_PATH_SIZE];
    const BlockInfo *info = &pack->summary.blocks[STREAM_SETS][pack->next_block];
    Chunk chunk = {.hash = info->hash};
    block_path(path, STREAM_SETS, pack->next_block++);
    arena_reset(&pack->block_arena, 0);
    if (!h5_read_chunk(&pack->file, path, stored_limit(info->bytes), &pack->block_arena,
                       &chunk.stored, error))
        return false;
    pack->block_offset = 0;
    pack->block.size = info->bytes;
    pack->block.data =
        chunk_decode(pack->summary.compression, &chunk, info->bytes, 1, &pack->block_arena, error);
    return pack->block.data || FAIL_IN(error, "%s: %s", pack->file.name, path);
}

Next pack_file_next_set(PackFile *pack, Arena *arena, SetInfo *set, Error *error) {
    if (pack->block_offset == pack->block.size) {
        if (pack->next_block == pack->summary.block_count[STREAM_SETS])
            return NEXT_END;
        if (!read_block(pack, error))
            return NEXT_FAILED;
    }
    bool failed = false;
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    set_info_decode(record_read(pack->block, &pack->block_offset, &unpacked, arena, &failed),
                    &pack->summary, set);
    msgpack_unpacked_destroy(&unpacked);
    return !failed || damaged_index(pack, error) ? NEXT_READY : NEXT_FAILED;
}

bool pack_file_read(PackFile *pack, const SetInfo *set, int array, Arena *arena, Chunk *chunk,
                    Error *error) {
    char path[PACK_PATH_SIZE];
    const Array *info = &pack->summary.groups[set->group].arrays[array];
    chunk->hash = set->hashes[array];
    return h5_read_chunk(&pack->file, set_path(path, set, info->name),
                         stored_limit(set->frames * array_row_bytes(info)), arena, &chunk->stored,
                         error);
}
