#include "pack/compare.h"

#include "base/files/disk_array.h"
#include "base/util.h"
#include "formats/data/common/source.h"
#include "formats/data/common/system_record.h"
#include "formats/data/pack/input_folders.h"
#include "formats/data/pack/pack_order.h"
#include "pack/pack.h"
#include "pack/unread_content.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    PackOrder order;
    const ReaderOptions *sources;
    const char **folders; // of the sources
    Arena *arena;

    // The pack's next system and frames, which the sources have not come to yet.
    Arena system_arena;
    System system;
    bool has_system;
    Span span;
    int row;

    int64_t source_systems, packed_systems; // so far
    DiskArray numbers; // of each source system in the pack, from 1; 0 if it is not there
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

// Paths come in the order of a walk, in which a folder's name ends before any other goes on.
static int compare_paths(const char *a, const char *b) {
    a += strcmp(a, ".") == 0;
    b += strcmp(b, ".") == 0;
    while (*a && *a == *b)
        a++, b++;
    return (*a == '/' ? 1 : 2 * (unsigned char)*a) - (*b == '/' ? 1 : 2 * (unsigned char)*b);
}

static bool advance_system(Comparison *job, Error *error) {
    arena_reset(&job->system_arena, MIB);
    Next next = pack_file_next_system(job->order.pack, &job->system_arena, &job->system, error);
    job->has_system = next == NEXT_READY;
    return next != NEXT_FAILED;
}

// `*order` is 0 if the source is the pack's next system, and negative if it comes before.
static bool place_system(Comparison *job, const System *source, const char *name, int *order,
                         Error *error) {
    PackFile *pack = job->order.pack;
    const System *packed = &job->system;
    bool same_inputs = job->sources->input_count == pack->summary.input_count;
    const char *ours = same_inputs ? packed->relative_path
                                   : pack_file_full_path(pack, packed->input, packed->relative_path,
                                                         job->arena, error);
    const char *theirs = input_folder_join(same_inputs ? "" : job->folders[source->input],
                                           source->relative_path, job->arena, error);
    if (!ours || !theirs)
        return false;
    *order = same_inputs && source->input != packed->input ? source->input - packed->input
                                                           : compare_paths(theirs, ours);
    if (*order <= 0)
        return true;
    ours = pack_file_system_name(pack, packed->input, packed->relative_path, job->arena, error);
    if (ours && job->sources->input_count < pack->summary.input_count)
        return FAIL(error,
                    "the sources lack %s of %s, which has %d inputs; give --against once for each",
                    ours, pack->name, pack->summary.input_count);
    return ours && FAIL(error, "the sources go on with %s, but %s with %s", name, pack->name, ours);
}

static bool compare_system(Comparison *job, Blob record, Error *error) {
    PackFile *pack = job->order.pack;
    System source;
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
    int order = -1;
    if (job->has_system && !place_system(job, &source, name, &order, error))
        return false;
    disk_array_set(&job->numbers, job->source_systems++,
                   &(int64_t){order ? 0 : ++job->packed_systems});
    if (order) {
        Error note;
        error_set(&note, "%s is not in %s", name, pack->name);
        source_tell(job->sources, job->sources->skipped, note.message);
        return true;
    }
    const char *part = difference(&source, &job->system);
    return part ? FAIL(error, "%s: %s differs from %s", name, part, pack->name)
                : advance_system(job, error);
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
static const char *frame_difference(const Span *a, int frame, const Span *b, int row,
                                    bool is_first) {
    if ((is_first || !a->same_types || !b->same_types) && !same_types(a, frame, b, row))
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

// Makes `span` and `row` the pack's next frame.
static Next peek_frame(Comparison *job, Error *error) {
    if (job->row < job->span.frames)
        return NEXT_READY;
    job->row = job->span.frames = 0;
    return pack_order_next(&job->order, INT32_MAX, &job->span, error);
}

static bool refuse_packed_frame(const Comparison *job, Error *error) {
    return FAIL(error, "%s holds frame %" PRId64 " of %s, which the sources do not",
                job->order.pack->name, job->span.first_frame + job->row, job->span.path);
}

static void report_frames(const Comparison *job, const Span *source, int first, int count) {
    Error note;
    error_set(&note, "it is not in %s", job->order.pack->name);
    if (count > 1)
        error_set(&note, "it and the next %d are not in %s", count - 1, job->order.pack->name);
    span_prefix_error(source, first, &note);
    source_tell(job->sources, job->sources->skipped, note.message);
}

static bool compare_span(Comparison *job, const Span *source, Error *error) {
    const Span *packed = &job->span;
    int64_t number = 0;
    disk_array_get(&job->numbers, source->system, &number);
    for (int frame = 0; number && frame < source->frames;) {
        Next next = peek_frame(job, error);
        if (next == NEXT_FAILED)
            return false;
        int64_t missing = next == NEXT_END || packed->system >= number
                              ? source->frames
                              : packed->first_frame + job->row - source->first_frame - frame;
        if (missing < 0 || (next == NEXT_READY && packed->system < number - 1))
            return refuse_packed_frame(job, error);
        missing = MIN(missing, source->frames - frame);
        if (missing)
            report_frames(job, source, frame, (int)missing);
        frame += (int)missing;
        for (int first = frame; !missing && frame < source->frames && job->row < packed->frames;
             frame++) {
            const char *part = frame_difference(source, frame, packed, job->row++, frame == first);
            if (part)
                return FAIL(error, "%s differs from %s", part, job->order.pack->name) ||
                       span_prefix_error(source, frame, error);
        }
    }
    return disk_array_check(&job->numbers, error);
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
    if (job->has_system) {
        const char *name = pack_file_system_name(pack, job->system.input, job->system.relative_path,
                                                 job->arena, error);
        return name && FAIL(error, "%s holds %s, which the sources do not", pack->name, name);
    }
    Next next = peek_frame(job, error);
    return next == NEXT_END || (next == NEXT_READY && refuse_packed_frame(job, error));
}

bool pack_compare(PackFile *pack, const ReaderOptions *sources, const Progress *progress,
                  int64_t *frames, Arena *arena, Error *error) {
    ReaderOptions options = pack_reader_options(sources);
    Comparison job = {.sources = sources,
                      .arena = arena,
                      .system_arena.budget = arena->budget,
                      .numbers = disk_array_new(sizeof(int64_t), 64 * KIB, arena->budget)};
    Batch batch = {.arena = *arena};
    job.folders = input_folders(sources->inputs, sources->input_count, &pack->arena, error);
    bool ok =
        job.folders && pack_order_open(&job.order, pack, error) && advance_system(&job, error);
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
    arena_free(&job.system_arena);
    disk_array_free(&job.numbers);
    pack_order_close(&job.order);
    return ok && unread_content_report(sources, error);
}
