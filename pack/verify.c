#include "pack/verify.h"

#include "base/util.h"
#include "formats/pack/input_folders.h"
#include "formats/pack/pack_order.h"
#include "formats/pack/seal.h"
#include "formats/pack/system_record.h"
#include "pack/pack.h"

#include <string.h>

static bool check_seals(const PackFile *pack, Error *error) {
    for (int i = 0; i < pack->shard_count; i++)
        if (!seal_check(pack->shards[i].path, error))
            return false;
    return !pack_is_manifest(pack) || seal_check(pack->name, error);
}

static bool check_set(PackFile *pack, const SetInfo *info, Arena *arena, Error *error) {
    StoredSet set;
    bool ok = stored_set_read(pack, info, NULL, arena, &set, error) &&
              stored_set_decode(&set, arena, error);
    for (int i = 0, row = 0; ok && i < info->run_count; row += info->runs[i++].frames) {
        Span span = stored_set_span(&set, &info->runs[i]);
        ok = stored_set_fill(&set, row, arena, &span, error);
    }
    return ok;
}

static bool check_contents(PackFile *pack, const Progress *progress, int64_t *frames, Arena *arena,
                           Error *error) {
    Next next = NEXT_READY;
    for (SetInfo info; (next = pack_file_next_set(pack, arena, &info, error)) == NEXT_READY;) {
        if (!check_set(pack, &info, arena, error))
            return false;
        *frames += info.frames;
        arena_reset(arena, 8 * MIB);
        if (progress->due(progress->context))
            progress->report(progress->context, *frames, -1);
    }
    if (next == NEXT_FAILED)
        return false;
    int64_t systems = 0, listed = 0;
    for (System system; (next = pack_file_next_system(pack, arena, &system, error)) == NEXT_READY;
         systems++)
        arena_reset(arena, MIB);
    for (int i = 0; i < pack->summary.group_count; i++)
        listed += pack->summary.groups[i].frames;
    return next == NEXT_END && ((systems == pack->summary.systems && listed == *frames) ||
                                pack_file_damaged(pack->name, error));
}

typedef struct {
    PackOrder order;
    const ReaderOptions *sources;
    const char **folders; // of the sources
    Arena *arena;
} Comparison;

static bool same_bytes(Blob a, Blob b) {
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

// Says the first way in which the descriptions differ, or returns NULL.
static const char *difference(const System *a, const System *b) {
    if (a->periodic != b->periodic)
        return "nopbc";
    if (a->atoms != b->atoms || memcmp(a->types, b->types, a->atoms * sizeof *a->types) != 0)
        return "type.raw";
    if (a->has_type_map != b->has_type_map || (a->has_type_map && a->type_count != b->type_count))
        return "type_map.raw";
    for (int i = 0; a->has_type_map && i < a->type_count; i++)
        if (strcmp(a->type_names[i], b->type_names[i]) != 0)
            return "type_map.raw";
    for (int i = 0; i < MAX(a->set_count, b->set_count); i++) {
        if (i == MIN(a->set_count, b->set_count))
            return (i < a->set_count ? a : b)->sets[i].name;
        const SystemSet *x = &a->sets[i], *y = &b->sets[i];
        if (strcmp(x->name, y->name) != 0 || x->frames != y->frames ||
            x->array_count != y->array_count)
            return x->name;
    }
    for (int i = 0; i < MAX(a->file_count, b->file_count); i++) {
        if (i == MIN(a->file_count, b->file_count))
            return (i < a->file_count ? a : b)->files[i].name;
        int order = strcmp(a->files[i].name, b->files[i].name);
        if (order || !same_bytes(a->files[i].content, b->files[i].content))
            return (order < 0 ? a : b)->files[i].name;
    }
    return NULL;
}

static bool compare_system(Comparison *job, Blob record, Error *error) {
    PackFile *pack = job->order.pack;
    System source, packed;
    bool failed = false;
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    system_record_decode(record_read(record, &(size_t){0}, &unpacked, job->arena, &failed),
                         &source);
    msgpack_unpacked_destroy(&unpacked);
    if (failed)
        return FAIL(error, "%s: cannot describe a system", job->sources->inputs[0]);
    char name[sizeof error->message / 2];
    Span place = {.location = job->sources->inputs[source.input], .path = source.relative_path};
    span_system(&place, name, sizeof name);
    Next next = pack_file_next_system(pack, job->arena, &packed, error);
    if (next != NEXT_READY)
        return next == NEXT_END && FAIL(error, "%s is not in %s", name, pack->name);

    bool same_inputs = job->sources->input_count == pack->summary.input_count;
    const char *ours = same_inputs ? packed.relative_path
                                   : pack_file_full_path(pack, packed.input, packed.relative_path,
                                                         job->arena, error);
    const char *theirs = input_folder_join(same_inputs ? "" : job->folders[source.input],
                                           source.relative_path, job->arena, error);
    if (!ours || !theirs)
        return false;
    if (strcmp(ours, theirs) != 0)
        return FAIL(error, "the sources go on with %s, but %s with %s", name, pack->name, ours);
    const char *part = difference(&source, &packed);
    return !part || FAIL(error, "%s: %s differs from %s", name, part, pack->name);
}

static bool same_types(const Span *a, int frame, const Span *b, int row) {
    const int32_t *x = span_types(a, frame), *y = span_types(b, row);
    bool same = a->atoms == b->atoms && !a->type_names == !b->type_names;
    for (int i = 0; same && i < a->atoms; i++)
        same = x[i] == PADDING_TYPE || y[i] == PADDING_TYPE || !a->type_names
                   ? x[i] == y[i]
                   : strcmp(a->type_names[x[i]], b->type_names[y[i]]) == 0;
    return same;
}

static Blob row_of(const Array *array, int row) {
    return (Blob){(const char *)array->data + row * array_row_bytes(array), array_row_bytes(array)};
}

// The name of what differs, or NULL.
static const char *frame_difference(const Span *a, int frame, const Span *b, int row) {
    if ((row == 0 || !a->same_types || !b->same_types) && !same_types(a, frame, b, row))
        return "the list of types";
    if (a->array_count != b->array_count)
        return "the list of arrays";
    for (const Array *array = a->arrays; array < a->arrays + a->array_count; array++) {
        const Array *other = span_array(b, array->name);
        if (!other || other->type != array->type ||
            !same_bytes(row_of(array, frame), row_of(other, row)))
            return array->name;
    }
    return NULL;
}

static bool compare_span(Comparison *job, const Span *source, Error *error) {
    const char *pack = job->order.pack->name;
    for (int frame = 0; frame < source->frames;) {
        Span packed;
        Next next = pack_order_next(&job->order, source->frames - frame, &packed, error);
        if (next == NEXT_FAILED)
            return false;
        if (next == NEXT_END || packed.system != source->system ||
            packed.first_frame != source->first_frame + frame)
            return FAIL(error, "it is not in %s", pack) || span_blame(source, frame, error);
        for (int row = 0; row < packed.frames; row++, frame++) {
            const char *part = frame_difference(source, frame, &packed, row);
            if (part)
                return FAIL(error, "%s differs from %s", part, pack) ||
                       span_blame(source, frame, error);
        }
    }
    return true;
}

static bool compare_batch(Comparison *job, Batch *batch, Error *error) {
    bool ok = reader_load(batch, error);
    for (int i = 0; ok && i < batch->system_record_count; i++) {
        arena_reset(job->arena, MIB);
        ok = compare_system(job, batch->system_records[i], error);
    }
    for (int i = 0; ok && i < batch->span_count; i++)
        ok = compare_span(job, &batch->spans[i], error);
    return ok;
}

static bool check_end(Comparison *job, Error *error) {
    PackFile *pack = job->order.pack;
    System extra;
    Next next = pack_file_next_system(pack, job->arena, &extra, error);
    if (next == NEXT_READY)
        return FAIL(error, "%s holds %s, which the sources do not", pack->name,
                    extra.relative_path);
    return next == NEXT_END &&
           (job->order.piece == job->order.piece_count || pack_file_damaged(pack->name, error));
}

static bool compare(PackFile *pack, const ReaderOptions *sources, const Progress *progress,
                    int64_t *frames, Arena *arena, Error *error) {
    ReaderOptions options = pack_reader_options(sources);
    Comparison job = {.sources = sources, .arena = arena};
    Batch batch = {.arena = *arena};
    job.folders = input_folders(sources->inputs, sources->input_count, &pack->arena, error);
    bool ok = job.folders && pack_order_open(&job.order, pack, error);
    Reader *reader = ok ? reader_open(&options, error) : NULL;
    Next next = reader ? NEXT_READY : NEXT_FAILED;
    for (; next == NEXT_READY; pack_order_report(&job.order, progress)) {
        next = reader_next(reader, &batch, error);
        if (next == NEXT_READY && !compare_batch(&job, &batch, error))
            next = NEXT_FAILED;
    }
    ok = next == NEXT_END && check_end(&job, error);
    *frames = job.order.frames;
    reader_close(reader);
    arena_free(&batch.arena);
    pack_order_close(&job.order);
    return ok;
}

bool pack_verify(PackFile *pack, const ReaderOptions *sources, const Progress *progress,
                 int64_t *frames, Error *error) {
    Arena arena = {.budget = pack->arena.budget, .block_bytes = MIB};
    *frames = 0;
    bool ok = check_seals(pack, error) &&
              (sources ? compare(pack, sources, progress, frames, &arena, error)
                       : check_contents(pack, progress, frames, &arena, error));
    arena_free(&arena);
    return ok;
}
