// Unpacks into folders of .npy files.
#include "base/util.h"
#include "formats/data/arrays/array_table.h"
#include "formats/data/deepmd/npy_writer.h"
#include "formats/data/pack/pack_order.h"
#include "pack/unpack.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    PackOrder order;
    Arena arena, scratch; // for one system, and for one span
    int64_t number;       // of the system
    System system;
    const char *folder;
} Restoring;

// Stores a whole number from -1 to MAX_TYPES, which every signed type holds exactly.
static void store_type(NumberType as, int32_t type, void *out) {
    int exponent = 0;
    int fraction = (int)(frexp(abs(type), &exponent) * 2048);
    uint16_t half = type ? (type < 0) << 15 | (exponent + 14) << 10 | (fraction & 1023) : 0;
    float single = (float)type;
    double wide = type;
    int64_t whole = type;
    const void *reals[NUMBER_TYPE_COUNT] = {
        [NUMBER_F16] = &half, [NUMBER_F32] = &single, [NUMBER_F64] = &wide};
    memcpy(out, reals[as] ? reals[as] : &whole, number_size(as));
}

// real_atom_types.npy has the system's own numbers, in its own number type.
static const void *own_types(Restoring *job, const Span *span, NumberType as, Error *error) {
    const System *system = &job->system;
    size_t size = number_size(as);
    char stored[1 + MAX_TYPES][sizeof(int64_t)];
    store_type(as, PADDING_TYPE, stored[0]);
    for (int i = 0; i < span->present_count; i++) {
        int type = span->present[i], own = type;
        if (span->type_names && system->type_names) {
            for (own = 0; own < system->type_count; own++)
                if (strcmp(system->type_names[own], span->type_names[type]) == 0)
                    break;
            if (own == system->type_count) {
                pack_file_damaged(span->location, error);
                return NULL;
            }
        }
        store_type(as, own, stored[1 + type]);
    }
    char *values = arena_alloc(&job->scratch, (size_t)span->frames * span->atoms, size, error);
    char *at = values;
    for (int frame = 0; values && frame < span->frames; frame++)
        for (int atom = 0; atom < span->atoms; atom++)
            at = mempcpy(at, stored[1 + span_types(span, frame)[atom]], size);
    return values;
}

static bool write_rows(Restoring *job, const SystemSet *set, const Span *span, int64_t row,
                       Error *error) {
    int written = 0;
    for (const SetArray *to = set->arrays; to < set->arrays + set->array_count; to++) {
        if (!to->width)
            continue;
        Array types = {.type = to->file.type, .width = span->atoms};
        const Array *from = span_array(span, to->name);
        written += from != NULL;
        if (strcmp(to->name, TYPES_ARRAY) == 0) {
            types.data = own_types(job, span, types.type, error);
            if (!types.data)
                return false;
            from = &types;
        }
        if (!from || from->type != to->file.type || from->width != to->width)
            return pack_file_damaged(span->location, error);
        if (!npy_write(&to->file, row * to->width, span->frames * to->width, from->data,
                       &job->scratch, error))
            return false;
    }
    return (written == span->array_count && span->atoms == job->system.atoms) ||
           pack_file_damaged(span->location, error);
}

// A split or --dedup may have left only some of the frames.
static void shorten(SetArray *array, int64_t had, int64_t frames) {
    NpyFile *file = &array->file;
    if (file->rank == 0 || file->shape[0] != had) {
        file->rank = 2;
        file->shape[1] = array->width;
    }
    file->shape[0] = frames;
}

static bool restore_set(Restoring *job, SystemSet *set, int64_t end, Error *error) {
    int64_t frames = pack_order_count(&job->order, job->number, end);
    if (frames == 0 && set->frames > 0)
        return true;
    for (SetArray *array = set->arrays; array < set->arrays + set->array_count; array++) {
        if (array->width && frames != set->frames)
            shorten(array, set->frames, frames);
        array->file.path =
            arena_printf(&job->arena, error, "%s/%s/%s.npy", job->folder, set->name, array->name);
        if (!array->file.path || !npy_create(&array->file, error))
            return false;
    }
    Span span;
    for (int64_t row = 0; row < frames; row += span.frames) {
        arena_reset(&job->scratch, 4 * MIB);
        if (pack_order_next(&job->order, frames - row, &span, error) != NEXT_READY ||
            !write_rows(job, set, &span, row, error))
            return false;
    }
    return true;
}

static bool restore_system(Restoring *job, const char *root, Error *error) {
    const System *system = &job->system;
    const char *path = pack_file_full_path(job->order.pack, system->input, system->relative_path,
                                           &job->arena, error);
    job->folder = path ? arena_printf(&job->arena, error, "%s/%s", root, path) : NULL;
    if (!job->folder ||
        !system_files_write(job->folder, system->types, system->atoms,
                            system->has_type_map ? system->type_names : NULL, system->type_count,
                            system->periodic, &job->arena, error))
        return false;
    int64_t end = 0;
    for (SystemSet *set = system->sets; set < system->sets + system->set_count; set++)
        if (!restore_set(job, set, end += set->frames, error))
            return false;
    for (const KeptFile *file = system->files; file < system->files + system->file_count; file++) {
        path = arena_printf(&job->arena, error, "%s/%s", job->folder, file->name);
        if (!path || !file_create(path, file->content, error))
            return false;
    }
    return true;
}

bool unpack_tree(const Unpacking *unpacking, Error *error) {
    PackFile *pack = unpacking->pack;
    Arena arena = {.budget = pack->arena.budget, .block_bytes = 64 * KIB};
    Restoring job = {.arena = arena, .scratch = arena};
    Next next = pack_order_open(&job.order, pack, error) ? NEXT_READY : NEXT_FAILED;
    for (; next == NEXT_READY; job.number++) {
        arena_reset(&job.arena, MIB);
        next = pack_file_next_system(pack, &job.arena, &job.system, error);
        if (next == NEXT_READY && !restore_system(&job, unpacking->output->temporary, error))
            next = NEXT_FAILED;
        pack_order_report(&job.order, &unpacking->progress);
    }
    bool ok =
        next == NEXT_END && (pack_order_ended(&job.order) || pack_file_damaged(pack->name, error));
    pack_order_close(&job.order);
    arena_free(&job.arena);
    arena_free(&job.scratch);
    return ok;
}

static bool write_mixed_array(const char *folder, const Array *array, const Span *span,
                              bool one_row, Arena *arena, Error *error) {
    size_t row_bytes = array_row_bytes(array);
    NpyFile file = {.path = arena_printf(arena, error, "%s/%s.npy", folder, array->name),
                    .type = array->type,
                    .rank = array_is_scalar(array->name) ? 1 : 2,
                    .shape = {span->frames, array->width}};
    char *tiled = arena_alloc(arena, one_row ? span->frames : 0, row_bytes, error);
    for (int frame = 0; tiled && one_row && frame < span->frames; frame++)
        memcpy(tiled + frame * row_bytes, array->data, row_bytes);
    if (array_is_on_selected_atoms(array, span->atoms))
        return FAIL(error, "%s: %s labels only some atoms, which mixed-type systems cannot hold",
                    span->location, array->name);
    return file.path && tiled && npy_create(&file, error) &&
           npy_write(&file, 0, file.count, one_row ? tiled : array->data, arena, error);
}

static bool write_mixed_set(const Unpacking *job, const SetInfo *info, int first_group,
                            Arena *arena, Error *error) {
    StoredSet set;
    if (!stored_set_read(job->pack, info, NULL, arena, &set, error) ||
        !stored_set_decode(&set, arena, error))
        return false;
    char name[PACK_PATH_SIZE];
    const Span *span = &set.whole;
    const char *root = job->output->temporary;
    SetInfo place = {.group = first_group + info->group, .number = info->number};
    const char *group =
        arena_printf(arena, error, "%s/%s", root, group_path(name, place.group, ""));
    const char *folder = arena_printf(arena, error, "%s/%s", root, set_path(name, &place, ""));
    bool ok =
        group && folder &&
        (info->number > 0 || system_files_write(group, NULL, span->atoms, span->type_names,
                                                span->type_count, span->periodic, arena, error));
    for (int i = 0; ok && i <= span->array_count; i++)
        ok = write_mixed_array(folder, &set.arrays[i], span,
                               i == 0 && set.layout == LAYOUT_STANDARD, arena, error);
    return ok;
}

bool unpack_mixed(const Unpacking *job, Error *error) {
    Arena arena = {.budget = job->pack->arena.budget, .block_bytes = MIB};
    Next next = NEXT_READY;
    int64_t frames = 0;
    for (int shard = 0, first_group = 0; next == NEXT_READY; arena_reset(&arena, 8 * MIB)) {
        SetInfo info;
        next = pack_file_next_set(job->pack, &arena, &info, error);
        if (next != NEXT_READY)
            break;
        for (; shard < info.shard; shard++)
            first_group += job->pack->shards[shard].summary.group_count;
        if (!write_mixed_set(job, &info, first_group, &arena, error))
            next = NEXT_FAILED;
        frames += info.frames;
        if (job->progress.due(job->progress.context))
            job->progress.report(job->progress.context, frames, -1);
    }
    arena_free(&arena);
    return next == NEXT_END;
}
