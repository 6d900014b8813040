#include "formats/data/pack/pack_file.h"

#include "base/util.h"
#include "formats/data/common/system_record.h"
#include "formats/data/pack/input_folders.h"
#include "formats/data/selection/origin.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static size_t stored_limit(size_t bytes) {
    return bytes + bytes / 64 + 4 * KIB;
}

static bool check_version(H5File *file, Error *error) {
    bool is_pack = false;
    uint64_t version = 0;
    if (!h5_exists(file, INDEX_GROUP, &is_pack, error))
        return false;
    if (!is_pack)
        return FAIL(error, "%s: an HDF5 file, but not one that dppack wrote", file->name);
    if (!h5_read_number(file, INDEX_GROUP, "format_version", &version, error))
        return false;
    return version == PACK_FORMAT_VERSION ||
           FAIL(error,
                "%s has pack format %" PRIu64 "; this release reads format %d, so upgrade it",
                file->name, version, PACK_FORMAT_VERSION);
}

bool pack_file_damaged(const char *path, Error *error) {
    return FAIL(error, "%s: the index is damaged, or too large for --memory", path);
}

static void close_shard(Shard *shard) {
    Error ignored; // nothing was written
    if (shard)
        h5_close(&shard->file, &ignored);
}

// Only a few shards are open at once, so that any number of them fits the limit on open files.
static bool open_shard(PackFile *pack, Shard *shard, Error *error) {
    if (shard->file.id)
        return true;
    Shard **slot = &pack->open[pack->next_open];
    pack->next_open = (pack->next_open + 1) % MAX_OPEN_SHARDS;
    close_shard(*slot);
    *slot = shard;
    return h5_open(&shard->file, shard->path, error);
}

static bool list_type_names(PackFile *pack, Shard *shard, const Names *given, Error *error) {
    const PackSummary *summary = &shard->summary;
    shard->type_names = ARENA_ARRAY(&pack->arena, const char *, summary->type_count, error);
    for (int i = 0; shard->type_names && i < summary->type_count; i++)
        shard->type_names[i] = given ? given->names[i].text : summary->types[i].name;
    return shard->type_names != NULL;
}

static bool read_summary(PackFile *pack, Shard *shard, Error *error) {
    struct stat status;
    if (stat(shard->path, &status) != 0)
        return FAIL(error, "%s: %m", shard->path);
    if (!S_ISREG(status.st_mode))
        return FAIL(error, "%s: expected a pack, which is a file", shard->path);
    shard->bytes = status.st_size;
    if (!open_shard(pack, shard, error) || !check_version(&shard->file, error) ||
        !h5_read_number(&shard->file, INDEX_GROUP, "summary_hash", &shard->hash, error))
        return false;
    RecordStream stream;
    bool ok = record_stream_open(&stream, &shard->file, SUMMARY_PATH, pack->arena.budget, error) &&
              summary_decode(&stream, &pack->groups, &pack->arena, &shard->summary, error) &&
              record_stream_finish(&stream, shard->hash, error) &&
              (!stream.failed || pack_file_damaged(shard->path, error));
    record_stream_close(&stream);
    if (!ok)
        return false;
    return !summary_has_names(&shard->summary) || list_type_names(pack, shard, NULL, error);
}

bool pack_file_open_head(PackFile *pack, const char *path, Budget *budget, Error *error) {
    *pack = (PackFile){.name = path, .head.path = path, .arena.budget = budget};
    for (int list = 0; list < INDEX_LIST_COUNT; list++)
        pack->places[list].arena.budget = budget;
    group_table_start(&pack->groups, budget);
    return read_summary(pack, &pack->head, error);
}

static char *beside(Arena *arena, const char *path, const char *name, Error *error) {
    const char *slash = strrchr(path, '/');
    return arena_printf(arena, error, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
}

// A manifest that is a link has its shards beside the link, or beside what it leads to.
static bool find_shard(PackFile *pack, const ShardInfo *info, Shard *shard, Error *error) {
    char real[PATH_MAX];
    const char *path = beside(&pack->arena, pack->name, info->name, error);
    if (path && access(path, F_OK) != 0 && realpath(pack->name, real))
        path = beside(&pack->arena, real, info->name, error);
    *shard = (Shard){.path = path, .first_system = info->first_system};
    if (!path || !read_summary(pack, shard, error))
        return FAIL_IN(error, "a shard of %s", pack->name);
    if (shard->hash != info->hash)
        return FAIL(error, "%s is not the shard that %s lists under that name", path, pack->name);
    bool fits = !shard->summary.shard_count &&
                shard->summary.input_count == pack->summary.input_count &&
                shard->summary.layout == pack->summary.layout;
    return fits || pack_file_damaged(pack->name, error);
}

static bool add_to_summary(PackFile *pack, const PackSummary *part, Names *names, Error *error) {
    PackSummary *all = &pack->summary;
    all->systems += part->systems;
    for (int i = 0; i < part->type_count; i++) {
        const TypeInfo *type = &part->types[i];
        int at = summary_has_names(part) ? names_add(names, type->name, error) : i;
        if (at < 0 ||
            (at == all->type_count && !ARENA_PUSH(&pack->arena, all->types, all->type_count,
                                                  (TypeInfo){.name = type->name}, error)))
            return false;
        all->types[at].atoms += type->atoms;
        all->types[at].frames += type->frames;
    }
    all->group_count += part->group_count;
    all->frames += part->frames;
    return true;
}

bool pack_file_open(PackFile *pack, const char *path, Budget *budget, Error *error) {
    if (!pack_file_open_head(pack, path, budget, error))
        return false;
    const PackSummary *head = &pack->head.summary;
    pack->summary = *head;
    pack->shards = &pack->head;
    pack->shard_count = 1;
    if (!pack_is_manifest(pack))
        return true;
    pack->summary.type_count = 0;
    pack->summary.systems = 0;
    pack->shard_count = head->shard_count;
    pack->shards = ARENA_ZEROED(&pack->arena, Shard, pack->shard_count, error);
    Names names = {.arena = &pack->arena};
    for (int i = 0; pack->shards && i < pack->shard_count; i++)
        if (!find_shard(pack, &head->shards[i], &pack->shards[i], error) ||
            !add_to_summary(pack, &pack->shards[i].summary, &names, error))
            return false;
    return pack->shards != NULL;
}

void pack_file_close(PackFile *pack) {
    for (int i = 0; i < MAX_OPEN_SHARDS; i++)
        close_shard(pack->open[i]);
    for (int list = 0; list < INDEX_LIST_COUNT; list++)
        arena_free(&pack->places[list].arena);
    group_table_free(&pack->groups);
    budget_refund(pack->arena.budget, pack->record_bytes);
    arena_free(&pack->arena);
    *pack = (PackFile){0};
}

bool pack_file_name_types(PackFile *pack, const Names *given, Error *error) {
    if (summary_has_names(&pack->summary) || !given->count)
        return true;
    if (given->count < pack->summary.type_count)
        return FAIL(error, "%s has types 0 to %d, but --type-map names only %d", pack->name,
                    pack->summary.type_count - 1, given->count);
    for (int i = 0; i < pack->shard_count; i++)
        if (!list_type_names(pack, &pack->shards[i], given, error))
            return false;
    return true;
}

static bool read_block(PackFile *pack, IndexList list, Error *error) {
    char path[PACK_PATH_SIZE];
    IndexPosition *place = &pack->places[list];
    Shard *shard = &pack->shards[place->shard];
    const BlockInfo *info = &shard->summary.blocks[list][place->next_block];
    Chunk chunk = {.hash = info->hash};
    block_path(path, list, place->next_block++);
    arena_reset(&place->arena, 0);
    if (!open_shard(pack, shard, error) ||
        !h5_read_chunk(&shard->file, path, stored_limit(info->bytes), &place->arena, &chunk.stored,
                       error))
        return false;
    place->offset = 0;
    place->block.size = info->bytes;
    place->block.data =
        chunk_decode(shard->summary.compression, &chunk, info->bytes, 1, &place->arena, error);
    return place->block.data || FAIL_IN(error, "%s: %s", shard->path, path);
}

// Decodes a list's next record into `out`, a SetInfo or a System.
static Next next_record(PackFile *pack, IndexList list, Arena *arena, void *out, Error *error) {
    IndexPosition *place = &pack->places[list];
    while (place->offset == place->block.size) {
        if (place->shard == pack->shard_count)
            return NEXT_END;
        if (place->next_block == pack->shards[place->shard].summary.block_count[list]) {
            place->shard++;
            place->next_block = 0;
        } else if (!read_block(pack, list, error)) {
            return NEXT_FAILED;
        }
    }
    const Shard *shard = &pack->shards[place->shard];
    bool failed = false;
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    Cursor record = record_read(place->block, &place->offset, &unpacked, arena, &failed);
    if (list == INDEX_SETS) {
        set_info_decode(record, &shard->summary, out);
    } else {
        System *system = out;
        system_record_decode(record, system);
        system->input += shard->summary.part.first_input;
        failed |= system->input >= pack->summary.input_count;
    }
    msgpack_unpacked_destroy(&unpacked);
    bool ok = group_table_check(&pack->groups, error) &&
              (!failed || pack_file_damaged(shard->path, error));
    return ok ? NEXT_READY : NEXT_FAILED;
}

Next pack_file_next_set(PackFile *pack, Arena *arena, SetInfo *set, Error *error) {
    Next next = next_record(pack, INDEX_SETS, arena, set, error);
    set->shard = pack->places[INDEX_SETS].shard;
    for (int i = 0; next == NEXT_READY && i < set->run_count; i++)
        set->runs[i].system += pack->shards[set->shard].first_system;
    return next;
}

Next pack_file_next_system(PackFile *pack, Arena *arena, System *system, Error *error) {
    // The library makes an object of each atom's type.
    const size_t bytes = pack->groups.most_atoms * sizeof(msgpack_object);
    if (!pack->record_bytes && !budget_charge(pack->arena.budget, bytes, error))
        return NEXT_FAILED;
    pack->record_bytes = bytes;
    return next_record(pack, INDEX_SYSTEMS, arena, system, error);
}

bool pack_file_read(PackFile *pack, const SetInfo *set, int array, Arena *arena, Chunk *chunk,
                    Error *error) {
    char path[PACK_PATH_SIZE];
    Shard *shard = &pack->shards[set->shard];
    const Array *info = &set->group_info.arrays[array];
    if (array == 0 && shard->summary.layout == LAYOUT_STANDARD)
        group_path(path, set->group, "type.raw");
    else
        set_path(path, set, info->name);
    chunk->hash = set->hashes[array];
    return open_shard(pack, shard, error) &&
           h5_read_chunk(&shard->file, path, stored_limit(set->frames * array_row_bytes(info)),
                         arena, &chunk->stored, error);
}

const char *pack_file_full_path(PackFile *pack, int input, const char *path, Arena *arena,
                                Error *error) {
    if (!pack->folders)
        pack->folders =
            input_folders(pack->summary.inputs, pack->summary.input_count, &pack->arena, error);
    return pack->folders ? input_folder_join(pack->folders[input], path, arena, error) : NULL;
}

const char *pack_file_system_name(PackFile *pack, int input, const char *path, Arena *arena,
                                  Error *error) {
    const PackSummary *summary = &pack->summary;
    if (summary->input_count == 1)
        return path;
    if (!pack->prefixes)
        pack->prefixes =
            origin_prefixes(summary->inputs, summary->input_count, &pack->arena, error);
    return pack->prefixes ? origin_join(pack->prefixes[input], path, arena, error) : NULL;
}
