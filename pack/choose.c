#include "pack/choose.h"

#include "base/util.h"
#include "formats/pack/pack_order.h"
#include "pack/repeats.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

// Consecutive frames of one system that have the same types.
typedef struct {
    int64_t first, end, system;
    int types; // its number in Survey.type_lists
} Stretch;

typedef struct {
    Repeats repeats;
    Stretch *stretches;
    int64_t stretch_count, systems;
    Names type_lists; // each is the types, as `repeats` numbers them, that occur in a frame
} Survey;

static void survey_init(Survey *survey, bool with_labels, Budget *budget) {
    *survey = (Survey){.type_lists.arena = &survey->repeats.arena};
    repeats_init(&survey->repeats, with_labels, budget);
}

static int list_types(Survey *survey, const Span *span, int frame, Error *error) {
    bool occurs[1 + MAX_TYPES]; // padding comes first
    int numbers[MAX_TYPES], count = 0;
    memset(occurs, 0, 1 + span->type_count);
    for (int atom = 0; atom < span->atoms; atom++)
        occurs[1 + span_types(span, frame)[atom]] = true;
    for (int i = 0; i < span->present_count; i++) {
        if (!occurs[1 + span->present[i]])
            continue;
        numbers[count] = repeats_type(&survey->repeats, span, span->present[i], error);
        if (numbers[count++] < 0)
            return -1;
    }
    return names_add_bytes(&survey->type_lists, numbers, count * sizeof *numbers, error);
}

static bool survey_add(Survey *survey, const Span *span, Error *error) {
    int step = span->same_types ? span->frames : 1;
    survey->systems = MAX(survey->systems, span->system + 1);
    for (int frame = 0; frame < span->frames; frame += step) {
        int64_t first = survey->repeats.frames + frame;
        Stretch next = {first, first + step, span->system, list_types(survey, span, frame, error)};
        Stretch *last = first ? &survey->stretches[survey->stretch_count - 1] : NULL;
        if (last && last->system == next.system && last->types == next.types)
            last->end = next.end;
        else if (next.types < 0 || !ARENA_PUSH(&survey->repeats.arena, survey->stretches,
                                               survey->stretch_count, next, error))
            return false;
    }
    return repeats_add(&survey->repeats, span, error);
}

// Numbers the systems that have a frame in `keep`, which the choice takes.
static bool make_choice(const Survey *survey, const bool *keep, Arena *arena, Choice *choice,
                        Error *error) {
    int64_t *systems = ARENA_ZEROED(arena, int64_t, survey->systems, error);
    if (!systems)
        return false;
    for (int64_t i = 0; i < survey->stretch_count; i++) {
        const Stretch *stretch = &survey->stretches[i];
        systems[stretch->system] |=
            memchr(keep + stretch->first, true, stretch->end - stretch->first) != NULL;
    }
    for (int64_t system = 0, kept = 0; system < survey->systems; system++)
        systems[system] = systems[system] ? kept++ : -1;
    *choice = (Choice){keep, survey->repeats.frames, systems, survey->systems};
    return true;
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

bool choose_unrepeated(const ReaderOptions *data, const Progress *progress, Arena *arena,
                       Choice *choice, Error *error) {
    Survey survey;
    survey_init(&survey, true, data->budget);
    bool ok = survey_inputs(&survey, data, progress, error) && repeats_find(&survey.repeats, error);
    bool *keep = ok ? ARENA_ARRAY(arena, bool, survey.repeats.frames, error) : NULL;
    for (int64_t frame = 0; keep && frame < survey.repeats.frames; frame++)
        keep[frame] = repeats_first(&survey.repeats, frame) == frame;
    ok = keep && make_choice(&survey, keep, arena, choice, error);
    repeats_close(&survey.repeats);
    return ok;
}

static bool survey_pack(Survey *survey, PackFile *pack, const Progress *progress, Error *error) {
    PackOrder order;
    Next next = pack_order_open(&order, pack, error) ? NEXT_READY : NEXT_FAILED;
    for (Span span; next == NEXT_READY; pack_order_report(&order, progress)) {
        next = pack_order_next(&order, INT32_MAX, &span, error);
        if (next == NEXT_READY && !survey_add(survey, &span, error))
            next = NEXT_FAILED;
    }
    pack_order_close(&order);
    return next == NEXT_END;
}

static void join_systems(Survey *survey) {
    for (int64_t i = 0, first = 0; i < survey->stretch_count; i++) {
        const Stretch *stretch = &survey->stretches[i];
        if (i > 0 && stretch->system != stretch[-1].system)
            first = stretch->first;
        for (int64_t frame = stretch->first; frame < stretch->end; frame++)
            repeats_join(&survey->repeats, first, frame);
    }
}

// A class of frames goes to one side, and is known by its first frame. The low bits break ties.
static uint64_t lot_of(uint64_t first, uint64_t seed) {
    return XXH3_64bits_withSeed(&first, sizeof first, seed) << 32 | first;
}

static int compare_lots(const void *first, const void *second) {
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

// Of the classes that hold a type, the one that would be drawn last is not drawn at all.
static bool keep_types(Survey *survey, uint64_t seed, uint32_t *sizes, Error *error) {
    Repeats *repeats = &survey->repeats;
    uint64_t *last = ARENA_ZEROED(&repeats->arena, uint64_t, repeats->types.count, error);
    for (int64_t i = 0; last && i < survey->stretch_count; i++) {
        const Stretch *stretch = &survey->stretches[i];
        const Name *list = &survey->type_lists.names[stretch->types];
        uint64_t most = 0;
        for (int64_t frame = stretch->first; frame < stretch->end; frame++) {
            uint64_t lot = lot_of(repeats_first(repeats, frame), seed);
            most = MAX(most, lot);
        }
        for (size_t at = 0; at < list->length; at += sizeof(int)) {
            int type = 0;
            memcpy(&type, list->text + at, sizeof type);
            last[type] = MAX(last[type], most);
        }
    }
    for (int type = 0; last && type < repeats->types.count; type++)
        sizes[(uint32_t)last[type]] = 0;
    return last != NULL;
}

// Marks the first frame of each class that goes to validation: in the order of their lots, those
// that bring its size nearer to the target, or else the smallest.
static bool draw(Survey *survey, const SplitOptions *options, bool *valid, Error *error) {
    Repeats *repeats = &survey->repeats;
    uint32_t *sizes = ARENA_ZEROED(&repeats->arena, uint32_t, repeats->frames, error);
    int64_t count = 0;
    for (int64_t frame = 0; sizes && frame < repeats->frames; frame++)
        count += sizes[repeats_first(repeats, frame)]++ == 0;
    uint64_t *lots = sizes ? ARENA_ARRAY(&repeats->arena, uint64_t, count, error) : NULL;
    if (!lots || !keep_types(survey, options->seed, sizes, error))
        return false;
    count = 0;
    for (int64_t frame = 0; frame < repeats->frames; frame++)
        if (sizes[frame])
            lots[count++] = lot_of(frame, options->seed);
    if (count == 0)
        return FAIL(error,
                    "nothing can go to validation while every type stays in training and "
                    "identical frames stay together%s",
                    options->by_frame ? "" : "; try --by frame");
    qsort(lots, count, sizeof *lots, compare_lots);
    double target = options->fraction * (double)repeats->frames, drawn = 0;
    uint32_t smallest = (uint32_t)lots[0];
    for (int64_t i = 0; i < count; i++) {
        uint32_t first = (uint32_t)lots[i];
        smallest = sizes[first] < sizes[smallest] ? first : smallest;
        valid[first] = drawn + sizes[first] / 2.0 < target;
        drawn += valid[first] ? sizes[first] : 0;
    }
    valid[smallest] |= drawn == 0;
    return true;
}

bool choose_split(PackFile *pack, const SplitOptions *options, const Progress *progress,
                  Arena *arena, Choice *train, Choice *valid, Error *error) {
    Survey survey;
    survey_init(&survey, false, arena->budget);
    bool ok = survey_pack(&survey, pack, progress, error) && repeats_find(&survey.repeats, error);
    if (ok && !options->by_frame)
        join_systems(&survey);
    int64_t frames = survey.repeats.frames;
    bool *sides = ok ? ARENA_ZEROED(arena, bool, 2 * frames, error) : NULL;
    ok = sides && (draw(&survey, options, sides, error) || FAIL_IN(error, "%s", pack->name));
    for (int64_t frame = 0; ok && frame < frames; frame++) {
        sides[frame] = sides[repeats_first(&survey.repeats, frame)];
        sides[frames + frame] = !sides[frame];
    }
    ok = ok && make_choice(&survey, sides, arena, valid, error) &&
         make_choice(&survey, sides + frames, arena, train, error);
    repeats_close(&survey.repeats);
    return ok;
}
