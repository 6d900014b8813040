#include "stats/survey_sums.h"

#include "base/util.h"

#include <stdio.h>
#include <string.h>

Survey *survey_new(int type_count, int shell_count, Arena *arena, Error *error) {
    const size_t count = (size_t)type_count * shell_count;
    Survey *survey =
        arena_zeroed(arena, 1, sizeof *survey + shell_count * sizeof(ShellResult), error);
    int64_t *atoms = ARENA_ZEROED(arena, int64_t, type_count, error);
    int *most = ARENA_ZEROED(arena, int, count, error);
    EnvironmentSums *sums = ARENA_ZEROED(arena, EnvironmentSums, count, error);
    if (!survey || !atoms || !most || !sums)
        return NULL;
    survey->type_count = type_count;
    survey->shell_count = shell_count;
    survey->type_atoms = atoms;
    for (size_t i = 0; i < (size_t)shell_count; i++)
        survey->shells[i] =
            (ShellResult){.most_of_type = most + i * type_count, .sums = sums + i * type_count};
    return survey;
}

static bool is_closer(const ClosePair *a, const ClosePair *b) {
    if (a->distance != b->distance)
        return a->distance < b->distance;
    return a->system != b->system ? a->system < b->system
           : a->frame != b->frame ? a->frame < b->frame
                                  : a->atoms[0] < b->atoms[0];
}

bool survey_keep_names(Survey *survey, Arena *arena, Error *error) {
    survey->names = arena_alloc(arena, CLOSEST_PAIRS, PAIR_NAME_BYTES, error);
    return survey->names != NULL;
}

// Takes a free place, or that of the last pair, which is about to drop out.
static const char *keep_name(Survey *survey, const char *name) {
    int place = survey->closest_count;
    if (place == CLOSEST_PAIRS)
        place = (int)((survey->closest[place - 1].name - survey->names[0]) / PAIR_NAME_BYTES);
    char *kept = survey->names[place];
    if (snprintf(kept, PAIR_NAME_BYTES, "%s", name) >= PAIR_NAME_BYTES)
        stpcpy(kept + PAIR_NAME_BYTES - sizeof "...", "...");
    return kept;
}

void survey_rank_pair(Survey *survey, const ClosePair *pair) {
    int at = survey->closest_count;
    if (at == CLOSEST_PAIRS && !is_closer(pair, &survey->closest[at - 1]))
        return;
    const char *name = survey->names ? keep_name(survey, pair->name) : pair->name;
    for (at = MIN(at, CLOSEST_PAIRS - 1); at > 0 && is_closer(pair, &survey->closest[at - 1]); at--)
        survey->closest[at] = survey->closest[at - 1];
    survey->closest[at] = *pair;
    survey->closest[at].name = name;
    survey->closest_count = MIN(survey->closest_count + 1, CLOSEST_PAIRS);
}

static void add_to_shell(ShellResult *shell, int most, int64_t neighbours) {
    shell->most = MAX(shell->most, most);
    shell->neighbours += neighbours;
}

static void add_to_type(ShellResult *shell, int type, int most, EnvironmentSums sums) {
    shell->most_of_type[type] = MAX(shell->most_of_type[type], most);
    shell->sums[type].radial += sums.radial;
    shell->sums[type].radial_squares += sums.radial_squares;
    shell->sums[type].angular += sums.angular;
    shell->sums[type].angular_squares += sums.angular_squares;
}

void survey_add(Survey *whole, const Survey *part) {
    whole->frames += part->frames;
    whole->atoms += part->atoms;
    for (int i = 0; i < part->closest_count; i++)
        survey_rank_pair(whole, &part->closest[i]);
    for (int type = 0; type < part->type_count; type++)
        whole->type_atoms[type] += part->type_atoms[type];
    for (int i = 0; i < part->shell_count; i++) {
        const ShellResult *from = &part->shells[i];
        add_to_shell(&whole->shells[i], from->most, from->neighbours);
        for (int type = 0; type < part->type_count; type++)
            add_to_type(&whole->shells[i], type, from->most_of_type[type], from->sums[type]);
    }
}

static void save_type(const Survey *survey, int type, RecordWriter *out) {
    put_list(out, 2 + 5 * (size_t)survey->shell_count);
    put_integer(out, type);
    put_integer(out, survey->type_atoms[type]);
    for (int i = 0; i < survey->shell_count; i++) {
        const EnvironmentSums *sums = &survey->shells[i].sums[type];
        put_integer(out, survey->shells[i].most_of_type[type]);
        put_real(out, sums->radial);
        put_real(out, sums->radial_squares);
        put_real(out, sums->angular);
        put_real(out, sums->angular_squares);
    }
}

static void restore_type(Survey *survey, Cursor from, const SavedTypes *types) {
    int type = take_type(&from, types);
    int64_t atoms = take_count(&from);
    survey->type_atoms[type] += atoms;
    survey->atoms += atoms;
    for (int i = 0; i < survey->shell_count; i++) {
        int most = (int)take_integer(&from, 0, INT32_MAX / 2);
        EnvironmentSums sums;
        sums.radial = take_real(&from);
        sums.radial_squares = take_real(&from);
        sums.angular = take_real(&from);
        sums.angular_squares = take_real(&from);
        add_to_type(&survey->shells[i], type, most, sums);
    }
}

void survey_save(const Survey *survey, RecordWriter *out) {
    put_list(out, 4);
    put_integer(out, survey->frames);
    put_list(out, 2 * (size_t)survey->shell_count);
    for (int i = 0; i < survey->shell_count; i++) {
        put_integer(out, survey->shells[i].most);
        put_integer(out, survey->shells[i].neighbours);
    }
    int present = 0;
    for (int type = 0; type < survey->type_count; type++)
        present += survey->type_atoms[type] > 0;
    put_list(out, present);
    for (int type = 0; type < survey->type_count; type++)
        if (survey->type_atoms[type] > 0)
            save_type(survey, type, out);
    put_list(out, survey->closest_count);
    for (const ClosePair *pair = survey->closest; pair < survey->closest + survey->closest_count;
         pair++) {
        put_list(out, 6);
        put_real(out, pair->distance);
        put_integer(out, pair->system);
        put_path(out, pair->name);
        put_integer(out, pair->frame);
        put_integer(out, pair->atoms[0]);
        put_integer(out, pair->atoms[1]);
    }
}

void survey_restore(Survey *survey, Cursor *from, const SavedTypes *types) {
    Cursor all = take_list(from);
    survey->frames += take_count(&all);
    Cursor shells = take_list(&all);
    for (int i = 0; i < survey->shell_count; i++) {
        int most = (int)take_integer(&shells, 0, INT32_MAX / 2);
        add_to_shell(&survey->shells[i], most, take_count(&shells));
    }
    for (Cursor list = take_list(&all); list.left;)
        restore_type(survey, take_list(&list), types);
    for (Cursor list = take_list(&all); list.left;) {
        Cursor fields = take_list(&list);
        ClosePair pair = {.distance = take_real(&fields)};
        pair.system = take_count(&fields);
        pair.name = take_text(&fields);
        pair.frame = take_count(&fields);
        for (int i = 0; i < 2; i++)
            pair.atoms[i] = (int)take_integer(&fields, 0, MAX_ATOMS);
        survey_rank_pair(survey, &pair);
    }
}
