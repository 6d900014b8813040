#include "pack/overlap.h"

#include "base/text.h"
#include "base/trees/json.h"
#include "base/util.h"
#include "formats/data/pack/pack_order.h"
#include "formats/data/selection/origin.h"
#include "pack/repeats/repeats.h"

#include <inttypes.h>

typedef struct {
    PackOrder orders[2];
    int count;
    Repeats repeats;
    DiskArray later; // the next frame of the same class, or 0
    int64_t repeated[2], shared[2], listed;
} Overlap;

typedef struct {
    int pack;
    const char *input, *system; // `system` is the name that outputs use
    int64_t frame;
} Origin;

static int pack_of(const Overlap *overlap, int64_t frame) {
    return frame >= overlap->orders[0].frames;
}

// The texts are valid until the next call.
static bool find_origin(Overlap *overlap, int64_t frame, Origin *origin, Error *error) {
    int pack = pack_of(overlap, frame);
    PackOrder *order = &overlap->orders[pack];
    frame -= pack ? overlap->orders[0].frames : 0;
    FrameSource source;
    if (!pack_order_find(order, frame, &source, error))
        return false;
    Arena *arena = &overlap->repeats.scratch;
    arena_reset(arena, MIB);
    *origin = (Origin){
        .pack = pack,
        .input = order->pack->summary.inputs[source.input],
        .system = pack_file_system_name(order->pack, source.input, source.path, arena, error),
        .frame = source.frame};
    return origin->system != NULL;
}

static int64_t later_than(Overlap *overlap, int64_t frame) {
    uint32_t later = 0;
    disk_array_get(&overlap->later, frame, &later);
    return later;
}

static bool check_arrays(const Overlap *overlap, Error *error) {
    return disk_array_check(&overlap->later, error) &&
           disk_array_check(&overlap->repeats.classes.steps, error);
}

static bool read_pack(Overlap *overlap, PackOrder *order, const Progress *progress, Error *error) {
    Next next = NEXT_READY;
    for (Span span; (next = pack_order_next(order, INT32_MAX, &span, error)) == NEXT_READY;) {
        if (!repeats_add(&overlap->repeats, &span, error))
            return false;
        pack_order_report(order, progress);
    }
    pack_order_rewind(order);
    return next == NEXT_END;
}

// If the frame is the first of its class, counts the class's frames in each pack. Returns whether
// the class is listed.
static bool count_class(Overlap *overlap, int64_t first, int64_t counts[2]) {
    counts[0] = counts[1] = 0;
    if (frame_classes_first(&overlap->repeats.classes, first) != first)
        return false;
    counts[pack_of(overlap, first)]++;
    for (int64_t frame = first; (frame = later_than(overlap, frame));)
        counts[pack_of(overlap, frame)]++;
    return overlap->count == 1 ? counts[0] > 1 : counts[0] && counts[1];
}

static bool count_all(Overlap *overlap, Error *error) {
    Repeats *repeats = &overlap->repeats;
    for (int64_t frame = repeats->frames - 1; frame > 0; frame--) {
        int64_t first = frame_classes_first(&repeats->classes, frame);
        if (first == frame)
            continue;
        disk_array_set(&overlap->later, frame, &(uint32_t){later_than(overlap, first)});
        disk_array_set(&overlap->later, first, &(uint32_t){frame});
    }
    for (int64_t first = 0, counts[2]; first < repeats->frames; first++) {
        overlap->listed += count_class(overlap, first, counts);
        for (int pack = 0; pack < 2; pack++) {
            overlap->repeated[pack] += counts[pack] ? counts[pack] - 1 : 0;
            overlap->shared[pack] += counts[1 - pack] ? counts[pack] : 0;
        }
    }
    return check_arrays(overlap, error);
}

static bool write_origin(Overlap *overlap, int64_t frame, FILE *out, Error *error) {
    Origin origin;
    if (!find_origin(overlap, frame, &origin, error))
        return false;
    char system[MAX_NAME_SIZE];
    const PackFile *pack = overlap->orders[origin.pack].pack;
    origin_join_into(pack->summary.input_count > 1 ? "" : origin.input, origin.system, system,
                     sizeof system);
    text_write_printable(out, pack->name);
    fputs(": ", out);
    text_write_printable(out, system);
    fprintf(out, ", frame %" PRId64 "\n", origin.frame);
    return true;
}

static bool write_text(Overlap *overlap, FILE *out, Error *error) {
    for (int pack = 0; pack < overlap->count; pack++) {
        text_write_printable(out, overlap->orders[pack].pack->name);
        fprintf(out, ": %" PRId64 " frames, of which %" PRId64 " repeat an earlier one",
                overlap->orders[pack].frames, overlap->repeated[pack]);
        if (overlap->count == 2)
            fprintf(out, " and %" PRId64 " are also in the other pack", overlap->shared[pack]);
        fputc('\n', out);
    }
    bool ok = true;
    for (int64_t first = 0, counts[2]; ok && first < overlap->repeats.frames; first++) {
        if (!count_class(overlap, first, counts))
            continue;
        fputc('\n', out);
        ok = write_origin(overlap, first, out, error);
        for (int64_t frame = first; ok && (frame = later_than(overlap, frame));)
            ok = write_origin(overlap, frame, out, error);
    }
    return ok;
}

// One value at a time, since the list can be as long as the data.
static bool write_value(json_t *value, const char *before, FILE *out, Error *error) {
    fputs(before, out);
    if (!value)
        return FAIL_NO_MEMORY(error);
    json_dumpf(value, out, 0);
    json_decref(value);
    return true;
}

static bool write_origin_json(Overlap *overlap, int64_t frame, const char *before, FILE *out,
                              Error *error) {
    Origin origin;
    return find_origin(overlap, frame, &origin, error) &&
           write_value(json_pack("{si so so sI}", "pack", origin.pack, "input",
                                 json_text(origin.input), "system", json_text(origin.system),
                                 "frame", (json_int_t)origin.frame),
                       before, out, error);
}

static bool write_json(Overlap *overlap, json_t *warnings, FILE *out, Error *error) {
    json_t *packs = json_array();
    for (int i = 0; i < overlap->count; i++)
        packs = json_appended(packs, json_pack("{so sI sI sI}", "path",
                                               json_text(overlap->orders[i].pack->name), "frames",
                                               (json_int_t)overlap->orders[i].frames, "repeated",
                                               (json_int_t)overlap->repeated[i], "shared",
                                               (json_int_t)overlap->shared[i]));
    fprintf(out, "{\"version\": 1, \"tolerance\": %g, ", REPEAT_TOLERANCE);
    bool ok = write_value(packs, "\"packs\": ", out, error);
    ok = write_value(warnings, ", \"warnings\": ", out, error) && ok;
    fputs(", \"matches\": [", out);
    for (int64_t first = 0, left = overlap->listed, counts[2];
         ok && left && first < overlap->repeats.frames; first++) {
        if (!count_class(overlap, first, counts))
            continue;
        ok = write_origin_json(overlap, first, "\n[", out, error);
        for (int64_t frame = first; ok && (frame = later_than(overlap, frame));)
            ok = write_origin_json(overlap, frame, ", ", out, error);
        fputs(--left ? "]," : "]\n", out);
    }
    fputs("]}\n", out);
    return ok;
}

bool overlap_report(PackFile *packs, int count, const Progress *progress, FILE *text, FILE *json,
                    json_t *(*warnings)(void), Error *error) {
    if (count == 2 && !packs[0].shards->type_names != !packs[1].shards->type_names)
        return FAIL(error, "%s: its types have only numbers; name them with --type-map",
                    packs[packs[0].shards->type_names != NULL].name);
    Budget *budget = packs->arena.budget;
    Overlap overlap = {.count = count,
                       .later = disk_array_new(sizeof(uint32_t), disk_array_share(budget), budget)};
    repeats_init(&overlap.repeats, false, budget);
    bool ok = true;
    for (int i = 0; ok && i < count; i++)
        ok = pack_order_open(&overlap.orders[i], &packs[i], error) &&
             read_pack(&overlap, &overlap.orders[i], progress, error);
    ok = ok && repeats_find(&overlap.repeats, error) && count_all(&overlap, error);
    ok = ok && (!text || write_text(&overlap, text, error));
    ok = ok && (!json || write_json(&overlap, warnings(), json, error)) &&
         check_arrays(&overlap, error);
    disk_array_free(&overlap.later);
    for (int i = 0; i < count; i++)
        pack_order_close(&overlap.orders[i]);
    repeats_close(&overlap.repeats);
    return ok;
}
