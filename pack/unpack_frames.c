// Unpacks into formats that hold single frames, in the order of the pack's sources.
#include "base/util.h"
#include "formats/data/arrays/padding.h"
#include "formats/data/lmdb/lmdb_writer.h"
#include "formats/data/pack/pack_order.h"
#include "formats/data/xyz/xyz_writer.h"
#include "pack/unpack.h"

#include <string.h>

typedef struct Export {
    const Unpacking *job;
    Arena arena, scratch;
    Names reported;
    Names uneven; // the arrays whose number type differs between groups
    LmdbWriter lmdb;
    bool (*write)(struct Export *export, const Span *frame, Error *error);
} Export;

static bool report_once(Export *export, const char *what, const char *why, Error *error) {
    int known = export->reported.count;
    const char *message = arena_printf(&export->scratch, error, "%s: %s", what, why);
    int index = message ? names_add(&export->reported, message, error) : -1;
    if (index == known)
        export->job->skipped(export->job->context, message);
    return index >= 0;
}

static bool write_span(Export *export, const Span *span, Error *error) {
    for (int frame = 0; frame < span->frames; frame++) {
        Span real;
        arena_reset(&export->scratch, MIB);
        if (!frame_without_padding(span, frame, &export->scratch, &real, error) ||
            !(real.atoms ? export->write(export, &real, error)
                         : report_once(export, "frames", "they hold only padding", error)))
            return false;
    }
    return true;
}

static bool write_frames(Export *export, Error *error) {
    PackOrder order;
    Next next = pack_order_open(&order, export->job->pack, error) ? NEXT_READY : NEXT_FAILED;
    for (Span span; next == NEXT_READY; pack_order_report(&order, &export->job->progress)) {
        next = pack_order_next(&order, INT32_MAX, &span, error);
        if (next == NEXT_READY && !write_span(export, &span, error))
            next = NEXT_FAILED;
    }
    pack_order_close(&order);
    return next == NEXT_END;
}

static void start(Export *export, const Unpacking *job) {
    Arena arena = {.budget = job->pack->arena.budget};
    *export = (Export){.job = job,
                       .arena = arena,
                       .scratch = arena,
                       .reported.arena = &export->arena,
                       .uneven.arena = &export->arena};
}

static void end(Export *export) {
    lmdb_writer_close(&export->lmdb);
    arena_free(&export->arena);
    arena_free(&export->scratch);
}

static bool write_text(Export *export, const Span *frame, Error *error) {
    const Output *output = export->job->output;
    if (!frame->type_names)
        return FAIL(error, "%s: its types have only numbers; name them with --type-map",
                    frame->location);
    for (const Array *array = frame->arrays; array < frame->arrays + frame->array_count; array++)
        if (!xyz_can_hold(frame, array) && strcmp(array->name, "box") != 0 &&
            !report_once(export, array->name, "extended XYZ has no place for this array", error))
            return false;
    xyz_write_frame(output->stream, frame);
    return !ferror(output->stream) || FAIL(error, "cannot write %s: %m", output->name);
}

bool unpack_extxyz(const Unpacking *job, Error *error) {
    Export export;
    start(&export, job);
    export.write = write_text;
    bool ok = write_frames(&export, error);
    end(&export);
    return ok;
}

// dpdata wants one number type for each array, so those that have several become float64.
static bool find_uneven(Export *export, Error *error) {
    const PackSummary *summary = &export->job->pack->summary;
    Names names = {.arena = &export->arena};
    NumberType *types = NULL;
    int count = 0;
    for (int i = 0; i < summary->group_count; i++) {
        const GroupInfo group = summary_group(summary, i);
        for (const Array *array = group.arrays; array < group.arrays + group.array_count; array++) {
            int at = names_add(&names, array->name, error);
            if (at < 0 ||
                (at >= count && !ARENA_PUSH(&export->arena, types, count, array->type, error)) ||
                (types[at] != array->type && names_add(&export->uneven, array->name, error) < 0))
                return false;
        }
    }
    return group_table_check(summary->groups, error);
}

static bool write_record(Export *export, const Span *frame, Error *error) {
    for (Array *array = frame->arrays; array < frame->arrays + frame->array_count; array++) {
        if (names_find(&export->uneven, array->name) < 0)
            continue;
        double *values = ARENA_ARRAY(&export->scratch, double, array->width, error);
        if (!values)
            return false;
        numbers_to_double(array->type, array->data, 0, array->width, values);
        *array =
            (Array){.name = array->name, .type = NUMBER_F64, .width = array->width, .data = values};
    }
    return lmdb_writer_add(&export->lmdb, frame, &export->scratch, error);
}

// A generous bound, since it is only address space: the file grows as it is written.
static size_t database_limit(const PackSummary *summary) {
    const double page_overhead = 3;      // LMDB's pages may be half empty, and old ones linger
    const double address_space = 0x1p46; // half of a process's
    double bytes = 64 * MIB;
    for (int i = 0; i < summary->group_count; i++) {
        const GroupInfo group = summary_group(summary, i);
        size_t frame_bytes = KIB + summary->type_count * sizeof(int64_t);
        for (int j = 0; j < group.array_count; j++)
            frame_bytes += group.arrays[j].width * sizeof(double) + PACK_PATH_SIZE;
        bytes += page_overhead * (double)frame_bytes * (double)group.frames;
    }
    return (size_t)MIN(bytes, address_space);
}

static bool list_types(const PackFile *pack, Names *types, Error *error) {
    for (const Shard *shard = pack->shards; shard < pack->shards + pack->shard_count; shard++)
        for (int i = 0; shard->type_names && i < shard->summary.type_count; i++)
            if (names_add(types, shard->type_names[i], error) < 0)
                return false;
    return true;
}

bool unpack_lmdb(const Unpacking *job, Error *error) {
    Export export;
    start(&export, job);
    export.write = write_record;
    Names types = {.arena = &export.arena};
    bool ok = list_types(job->pack, &types, error) && find_uneven(&export, error) &&
              lmdb_writer_open(&export.lmdb, job->output->temporary, job->output->name, &types,
                               database_limit(&job->pack->summary), export.arena.budget, error) &&
              write_frames(&export, error) && lmdb_writer_finish(&export.lmdb, error);
    end(&export);
    return ok;
}
