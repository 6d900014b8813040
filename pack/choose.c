#include "pack/choose.h"

#include "base/util.h"
#include "formats/data/pack/pack_order.h"
#include "pack/repeats/repeats.h"

#include <string.h>
#include <xxhash.h>

enum { END_OF_TYPES = -1 };

typedef struct {
    Repeats repeats;
    DiskArray systems; // of each frame
    // For a split: the types that occur in each frame, as `repeats` numbers them, and END_OF_TYPES.
    DiskArray types;
    int64_t type_count;
} Survey;

static DiskArray new_array(size_t item_size, Budget *budget) {
    return disk_array_new(item_size, disk_array_share(budget), budget);
}

static void survey_init(Survey *survey, bool with_labels, Budget *budget) {
    *survey = (Survey){.systems = new_array(sizeof(int64_t), budget),
                       .types = new_array(sizeof(int32_t), budget)};
    repeats_init(&survey->repeats, with_labels, budget);
}

static void survey_close(Survey *survey) {
    repeats_close(&survey->repeats);
    disk_array_free(&survey->systems);
    disk_array_free(&survey->types);
}

static int64_t first_of(Survey *survey, int64_t frame) {
    return frame_classes_first(&survey->repeats.classes, frame);
}

static int64_t system_of(Survey *survey, int64_t frame) {
    int64_t system = 0;
    disk_array_get(&survey->systems, frame, &system);
    return system;
}

static bool list_types(Survey *survey, const Span *span, Error *error) {
    bool occurs[1 + MAX_TYPES]; // padding comes first
    int32_t numbers[MAX_TYPES];
    for (int i = 0; i < span->present_count; i++) {
        numbers[i] = repeats_type(&survey->repeats, span, span->present[i], error);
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
                disk_array_set(&survey->types, survey->type_count++, &numbers[i]);
        disk_array_set(&survey->types, survey->type_count++, &(int32_t){END_OF_TYPES});
    }
    return disk_array_check(&survey->types, error);
}

static bool survey_add(Survey *survey, const Span *span, Error *error) {
    for (int frame = 0; frame < span->frames; frame++)
        disk_array_set(&survey->systems, survey->repeats.frames + frame, &span->system);
    return disk_array_check(&survey->systems, error) && repeats_add(&survey->repeats, span, error);
}

static bool check_choice(const Survey *survey, const Choice *choice, Error *error) {
    return disk_array_check(&survey->repeats.classes.steps, error) &&
           disk_array_check(&survey->systems, error) && choice_check(choice, error);
}

static bool survey_batch(Survey *survey, Batch *batch, Error *error) {
    bool ok = reader_load(batch, error);
    for (int i = 0; ok && i < batch->span_count; i++)
        ok = survey_add(survey, &batch->spans[i], error);
    return ok;
}

static bool survey_inputs(Survey *survey, const ReaderOptions *data, const Progress *progress,
                          Error *error) {
    ReaderOptions options = pack_reader_options(data);
    Batch batch = {.arena = {.budget = data->budget, .block_bytes = MIB}};
    Reader *reader = reader_open(&options, error);
    Next next = reader ? NEXT_READY : NEXT_FAILED;
    for (int64_t work = 0; next == NEXT_READY; work += batch.work) {
        if (progress->due(progress->context))
            progress->report(progress->context, survey->repeats.frames,
                             reader_fraction(reader, work));
        next = reader_next(reader, &batch, error);
        if (next == NEXT_READY && !survey_batch(survey, &batch, error))
            next = NEXT_FAILED;
    }
    reader_close(reader);
    arena_free(&batch.arena);
    return next == NEXT_END;
}

bool choose_unrepeated(const ReaderOptions *data, const Progress *progress, Choice *choice,
                       Error *error) {
    Survey survey;
    survey_init(&survey, true, data->budget);
    *choice = choice_new(data->budget);
    bool ok = survey_inputs(&survey, data, progress, error) && repeats_find(&survey.repeats, error);
    for (int64_t frame = 0; ok && frame < survey.repeats.frames; frame++)
        choice_add(choice, system_of(&survey, frame), first_of(&survey, frame) == frame);
    ok = ok && check_choice(&survey, choice, error);
    survey_close(&survey);
    return ok;
}

static bool survey_pack(Survey *survey, PackFile *pack, const Progress *progress, Error *error) {
    PackOrder order;
    Next next = pack_order_open(&order, pack, error) ? NEXT_READY : NEXT_FAILED;
    for (Span span; next == NEXT_READY; pack_order_report(&order, progress)) {
        next = pack_order_next(&order, INT32_MAX, &span, error);
        if (next == NEXT_READY &&
            !(list_types(survey, &span, error) && survey_add(survey, &span, error)))
            next = NEXT_FAILED;
    }
    pack_order_close(&order);
    return next == NEXT_END;
}

static void join_systems(Survey *survey) {
    for (int64_t frame = 1; frame < survey->repeats.frames; frame++)
        if (system_of(survey, frame) == system_of(survey, frame - 1))
            frame_classes_join(&survey->repeats.classes, frame - 1, frame);
}

// A class of frames goes to one side, and is known by its first frame. The low bits break ties.
static uint64_t lot_of(uint64_t first, uint64_t seed) {
    return XXH3_64bits_withSeed(&first, sizeof first, seed) << 32 | first;
}

typedef struct {
    uint64_t lot, frames;
} Class;

static int compare_lots(const void *first, const void *second) {
    uint64_t a = ((const Class *)first)->lot, b = ((const Class *)second)->lot;
    return (a > b) - (a < b);
}

// Of the classes that hold a type, the one that would be drawn last is not drawn at all.
static bool keep_types(Survey *survey, uint64_t seed, DiskArray *sizes, Error *error) {
    Repeats *repeats = &survey->repeats;
    uint64_t *last = ARENA_ZEROED(&repeats->arena, uint64_t, repeats->types.count, error);
    for (int64_t at = 0, frame = 0; last && at < survey->type_count; at++) {
        int32_t type = 0;
        disk_array_get(&survey->types, at, &type);
        if (type == END_OF_TYPES) {
            frame++;
            continue;
        }
        uint64_t lot = lot_of(first_of(survey, frame), seed);
        last[type] = MAX(last[type], lot);
    }
    for (int type = 0; last && type < repeats->types.count; type++)
        disk_array_set(sizes, (uint32_t)last[type], &(uint32_t){0});
    return last && disk_array_check(&survey->types, error);
}

// Lists the classes that may be drawn.
static bool list_classes(Survey *survey, uint64_t seed, DiskSort *classes, Error *error) {
    DiskArray sizes = new_array(sizeof(uint32_t), survey->repeats.arena.budget);
    uint32_t size = 0;
    for (int64_t frame = 0; frame < survey->repeats.frames; frame++) {
        int64_t first = first_of(survey, frame);
        disk_array_get(&sizes, first, &size);
        disk_array_set(&sizes, first, &(uint32_t){size + 1});
    }
    bool ok = keep_types(survey, seed, &sizes, error);
    for (int64_t frame = 0; ok && frame < survey->repeats.frames; frame++) {
        disk_array_get(&sizes, frame, &size);
        ok = !size || disk_sort_add(classes, &(Class){lot_of(frame, seed), size}, error);
    }
    ok = ok && disk_array_check(&sizes, error);
    disk_array_free(&sizes);
    return ok;
}

// Marks the first frame of each class that goes to validation: in the order of their lots, those
// that bring its size nearer to the target, or else the smallest.
static bool draw(DiskSort *classes, double target, DiskArray *valid, Error *error) {
    double drawn = 0;
    Class each, smallest = {.frames = UINT64_MAX};
    Next next = NEXT_READY;
    while ((next = disk_sort_next(classes, &each, error)) == NEXT_READY) {
        smallest = each.frames < smallest.frames ? each : smallest;
        if (drawn + (double)each.frames / 2 >= target)
            continue;
        disk_array_set(valid, (uint32_t)each.lot, &(bool){true});
        drawn += (double)each.frames;
    }
    if (next == NEXT_END && drawn == 0)
        disk_array_set(valid, (uint32_t)smallest.lot, &(bool){true});
    return next == NEXT_END;
}

bool choose_split(PackFile *pack, const SplitOptions *options, const Progress *progress,
                  Choice *train, Choice *valid, Error *error) {
    Survey survey;
    survey_init(&survey, false, pack->arena.budget);
    *train = choice_new(pack->arena.budget);
    *valid = choice_new(pack->arena.budget);
    DiskSort classes = {
        .arena = &survey.repeats.arena, .size = sizeof(Class), .compare = compare_lots};
    bool ok = survey_pack(&survey, pack, progress, error) && repeats_find(&survey.repeats, error);
    if (ok && !options->by_frame)
        join_systems(&survey);
    int64_t frames = survey.repeats.frames;
    ok = ok && list_classes(&survey, options->seed, &classes, error) &&
         (classes.count ||
          FAIL(error,
               "%s: nothing can go to validation while every type stays in training and "
               "identical frames stay together%s",
               pack->name, options->by_frame ? "" : "; try --by frame")) &&
         draw(&classes, options->fraction * (double)frames, &valid->frames, error);
    for (int64_t frame = 0; ok && frame < frames; frame++) {
        bool is_valid = choice_has_frame(valid, first_of(&survey, frame));
        choice_add(valid, system_of(&survey, frame), is_valid);
        choice_add(train, system_of(&survey, frame), !is_valid);
    }
    ok = ok && check_choice(&survey, valid, error) && check_choice(&survey, train, error);
    disk_sort_close(&classes);
    survey_close(&survey);
    return ok;
}
