#include "pack/split.h"

#include "base/util.h"
#include "formats/data/pack/pack_order.h"
#include "pack/frame_list.h"

#include <string.h>
#include <xxhash.h>

enum { END_OF_TYPES = -1 };

// For each frame: the types that occur in it, as Repeats numbers them, and END_OF_TYPES.
typedef struct {
    DiskArray numbers;
    int64_t count;
} FrameTypes;

static bool list_types(FrameList *list, FrameTypes *types, const Span *span, Error *error) {
    bool occurs[1 + MAX_TYPES]; // padding comes first
    int32_t numbers[MAX_TYPES];
    for (int i = 0; i < span->present_count; i++) {
        numbers[i] = repeats_type(&list->repeats, span, span->present[i], error);
        if (numbers[i] < 0)
            return false;
    }
    for (int frame = 0; frame < span->frames; frame++) {
        if (!frame || !span->same_types) {
            memset(occurs, 0, 1 + span->type_count);
            for (int atom = 0; atom < span->atoms; atom++)
                occurs[1 + span_types(span, frame)[atom]] = true;
        }
        for (int i = 0; i < span->present_count; i++)
            if (occurs[1 + span->present[i]])
                disk_array_set(&types->numbers, types->count++, &numbers[i]);
        disk_array_set(&types->numbers, types->count++, &(int32_t){END_OF_TYPES});
    }
    return disk_array_check(&types->numbers, error);
}

static bool add_pack(FrameList *list, FrameTypes *types, PackFile *pack, const Progress *progress,
                     Error *error) {
    PackOrder order;
    Next next = pack_order_open(&order, pack, error) ? NEXT_READY : NEXT_FAILED;
    for (Span span; next == NEXT_READY; pack_order_report(&order, progress)) {
        next = pack_order_next(&order, INT32_MAX, &span, error);
        if (next == NEXT_READY &&
            !(list_types(list, types, &span, error) && frame_list_add(list, &span, error)))
            next = NEXT_FAILED;
    }
    pack_order_close(&order);
    return next == NEXT_END;
}

static void join_systems(FrameList *list) {
    for (int64_t frame = 1; frame < list->repeats.frames; frame++)
        if (frame_list_system(list, frame) == frame_list_system(list, frame - 1))
            frame_classes_join(&list->repeats.classes, frame - 1, frame);
}

// A class of frames goes to one side, and is known by its first frame. Classes are drawn in the
// order of this random rank. Its low 32 bits are that frame, which also breaks ties.
static uint64_t rank_of(uint64_t first, uint64_t seed) {
    return XXH3_64bits_withSeed(&first, sizeof first, seed) << 32 | first;
}

typedef struct {
    uint64_t rank, frames;
} RankedClass;

static int compare_ranks(const void *first, const void *second) {
    uint64_t a = ((const RankedClass *)first)->rank, b = ((const RankedClass *)second)->rank;
    return (a > b) - (a < b);
}

// Of the classes that hold a type, the one that would be drawn last is not drawn at all.
static bool keep_types_in_training(FrameList *list, FrameTypes *types, uint64_t seed,
                                   DiskArray *sizes, Error *error) {
    Repeats *repeats = &list->repeats;
    uint64_t *last = ARENA_ZEROED(&repeats->arena, uint64_t, repeats->types.count, error);
    for (int64_t at = 0, frame = 0; last && at < types->count; at++) {
        int32_t type = 0;
        disk_array_get(&types->numbers, at, &type);
        if (type == END_OF_TYPES) {
            frame++;
            continue;
        }
        uint64_t rank = rank_of(frame_list_class(list, frame), seed);
        last[type] = MAX(last[type], rank);
    }
    for (int type = 0; last && type < repeats->types.count; type++)
        disk_array_set(sizes, (uint32_t)last[type], &(uint32_t){0});
    return last && disk_array_check(&types->numbers, error);
}

// Lists the classes that may be drawn.
static bool list_classes(FrameList *list, FrameTypes *types, uint64_t seed, DiskSort *classes,
                         Error *error) {
    Budget *budget = list->repeats.arena.budget;
    DiskArray sizes = disk_array_new(sizeof(uint32_t), disk_array_share(budget), budget);
    uint32_t size = 0;
    for (int64_t frame = 0; frame < list->repeats.frames; frame++) {
        int64_t first = frame_list_class(list, frame);
        disk_array_get(&sizes, first, &size);
        disk_array_set(&sizes, first, &(uint32_t){size + 1});
    }
    bool ok = keep_types_in_training(list, types, seed, &sizes, error);
    for (int64_t frame = 0; ok && frame < list->repeats.frames; frame++) {
        disk_array_get(&sizes, frame, &size);
        ok = !size ||
             disk_sort_add(classes, &(RankedClass){.rank = rank_of(frame, seed), .frames = size},
                           error);
    }
    ok = ok && disk_array_check(&sizes, error);
    disk_array_free(&sizes);
    return ok;
}

// Marks the first frame of each class that goes to validation: in the order of their ranks, those
// that bring its size nearer to the target, or else the smallest.
static bool draw(DiskSort *classes, double target, DiskArray *valid, Error *error) {
    double drawn = 0;
    RankedClass each, smallest = {.frames = UINT64_MAX};
    Next next = NEXT_READY;
    while ((next = disk_sort_next(classes, &each, error)) == NEXT_READY) {
        smallest = each.frames < smallest.frames ? each : smallest;
        if (drawn + (double)each.frames / 2 >= target)
            continue;
        disk_array_set(valid, (uint32_t)each.rank, &(bool){true});
        drawn += (double)each.frames;
    }
    if (next == NEXT_END && drawn == 0)
        disk_array_set(valid, (uint32_t)smallest.rank, &(bool){true});
    return next == NEXT_END;
}

bool choose_split(PackFile *pack, const SplitOptions *options, const Progress *progress,
                  Choice *train, Choice *valid, Error *error) {
    Budget *budget = pack->arena.budget;
    FrameTypes types = {.numbers =
                            disk_array_new(sizeof(int32_t), disk_array_share(budget), budget)};
    FrameList list;
    frame_list_init(&list, false, budget);
    *train = choice_new(budget);
    *valid = choice_new(budget);
    DiskSort classes = {
        .arena = &list.repeats.arena, .size = sizeof(RankedClass), .compare = compare_ranks};
    bool ok = add_pack(&list, &types, pack, progress, error) && repeats_find(&list.repeats, error);
    if (ok && !options->by_frame)
        join_systems(&list);
    int64_t frames = list.repeats.frames;
    ok = ok && list_classes(&list, &types, options->seed, &classes, error) &&
         (classes.count ||
          FAIL(error,
               "%s: nothing can go to validation while every type stays in training and "
               "identical frames stay together%s",
               pack->name, options->by_frame ? "" : "; try --by frame")) &&
         draw(&classes, options->fraction * (double)frames, &valid->frames, error);
    for (int64_t frame = 0; ok && frame < frames; frame++) {
        bool is_valid = choice_has_frame(valid, frame_list_class(&list, frame));
        choice_add(valid, frame_list_system(&list, frame), is_valid);
        choice_add(train, frame_list_system(&list, frame), !is_valid);
    }
    ok = ok && frame_list_check(&list, valid, error) && frame_list_check(&list, train, error);
    disk_sort_close(&classes);
    frame_list_close(&list);
    disk_array_free(&types.numbers);
    return ok;
}
