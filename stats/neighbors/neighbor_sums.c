#include "stats/neighbors/neighbor_sums.h"

#include "base/util.h"

#include <stdio.h>
#include <string.h>

NeighborStat *neighbor_stat_new(int type_count, int cutoff_count, Arena *arena, Error *error) {
    const size_t count = (size_t)type_count * cutoff_count;
    NeighborStat *stat =
        arena_zeroed(arena, 1, sizeof *stat + cutoff_count * sizeof(CutoffResult), error);
    int64_t *atoms = ARENA_ZEROED(arena, int64_t, type_count, error);
    int *most = ARENA_ZEROED(arena, int, count, error);
    EnvironmentSums *sums = ARENA_ZEROED(arena, EnvironmentSums, count, error);
    if (!stat || !atoms || !most || !sums)
        return NULL;
    stat->type_count = type_count;
    stat->cutoff_count = cutoff_count;
    stat->type_atoms = atoms;
    for (size_t i = 0; i < (size_t)cutoff_count; i++)
        stat->cutoffs[i] =
            (CutoffResult){.most_of_type = most + i * type_count, .sums = sums + i * type_count};
    return stat;
}

static bool is_closer(const ClosePair *a, const ClosePair *b) {
    if (a->distance != b->distance)
        return a->distance < b->distance;
    return a->system != b->system ? a->system < b->system
           : a->frame != b->frame ? a->frame < b->frame
                                  : a->atoms[0] < b->atoms[0];
}

bool neighbor_stat_keep_names(NeighborStat *stat, Arena *arena, Error *error) {
    stat->names = arena_alloc(arena, CLOSEST_PAIRS, PAIR_NAME_BYTES, error);
    return stat->names != NULL;
}

// Takes a free place, or that of the last pair, which is about to drop out.
static const char *keep_name(NeighborStat *stat, const char *name) {
    int place = stat->closest_count;
    if (place == CLOSEST_PAIRS)
        place = (int)((stat->closest[place - 1].name - stat->names[0]) / PAIR_NAME_BYTES);
    char *kept = stat->names[place];
    if (snprintf(kept, PAIR_NAME_BYTES, "%s", name) >= PAIR_NAME_BYTES)
        stpcpy(kept + PAIR_NAME_BYTES - sizeof "...", "...");
    return kept;
}

void neighbor_stat_rank_pair(NeighborStat *stat, const ClosePair *pair) {
    int at = stat->closest_count;
    if (at == CLOSEST_PAIRS && !is_closer(pair, &stat->closest[at - 1]))
        return;
    const char *name = stat->names ? keep_name(stat, pair->name) : pair->name;
    for (at = MIN(at, CLOSEST_PAIRS - 1); at > 0 && is_closer(pair, &stat->closest[at - 1]); at--)
        stat->closest[at] = stat->closest[at - 1];
    stat->closest[at] = *pair;
    stat->closest[at].name = name;
    stat->closest_count = MIN(stat->closest_count + 1, CLOSEST_PAIRS);
}

static void add_counts(CutoffResult *within, int most, int64_t neighbors) {
    within->most = MAX(within->most, most);
    within->neighbors += neighbors;
}

static void add_to_type(CutoffResult *within, int type, int most, EnvironmentSums sums) {
    within->most_of_type[type] = MAX(within->most_of_type[type], most);
    environment_sums_add(&within->sums[type], sums);
}

void neighbor_stat_add(NeighborStat *whole, const NeighborStat *part) {
    whole->frames += part->frames;
    whole->atoms += part->atoms;
    for (int i = 0; i < part->closest_count; i++)
        neighbor_stat_rank_pair(whole, &part->closest[i]);
    for (int type = 0; type < part->type_count; type++)
        whole->type_atoms[type] += part->type_atoms[type];
    for (int i = 0; i < part->cutoff_count; i++) {
        const CutoffResult *from = &part->cutoffs[i];
        add_counts(&whole->cutoffs[i], from->most, from->neighbors);
        for (int type = 0; type < part->type_count; type++)
            add_to_type(&whole->cutoffs[i], type, from->most_of_type[type], from->sums[type]);
    }
}

static void save_type(const NeighborStat *stat, int type, RecordWriter *out) {
    put_list(out, 2 + 5 * (size_t)stat->cutoff_count);
    put_integer(out, type);
    put_integer(out, stat->type_atoms[type]);
    for (int i = 0; i < stat->cutoff_count; i++) {
        const EnvironmentSums *sums = &stat->cutoffs[i].sums[type];
        put_integer(out, stat->cutoffs[i].most_of_type[type]);
        put_real(out, sums->radial);
        put_real(out, sums->radial_squares);
        put_real(out, sums->angular);
        put_real(out, sums->angular_squares);
    }
}

static void restore_type(NeighborStat *stat, Cursor from, const SavedTypes *types) {
    int type = take_type(&from, types);
    int64_t atoms = take_count(&from);
    stat->type_atoms[type] += atoms;
    stat->atoms += atoms;
    for (int i = 0; i < stat->cutoff_count; i++) {
        int most = (int)take_integer(&from, 0, INT32_MAX / 2);
        EnvironmentSums sums;
        sums.radial = take_real(&from);
        sums.radial_squares = take_real(&from);
        sums.angular = take_real(&from);
        sums.angular_squares = take_real(&from);
        add_to_type(&stat->cutoffs[i], type, most, sums);
    }
}

void neighbor_stat_save(const NeighborStat *stat, RecordWriter *out) {
    put_list(out, 4);
    put_integer(out, stat->frames);
    put_list(out, 2 * (size_t)stat->cutoff_count);
    for (int i = 0; i < stat->cutoff_count; i++) {
        put_integer(out, stat->cutoffs[i].most);
        put_integer(out, stat->cutoffs[i].neighbors);
    }
    int present = 0;
    for (int type = 0; type < stat->type_count; type++)
        present += stat->type_atoms[type] > 0;
    put_list(out, present);
    for (int type = 0; type < stat->type_count; type++)
        if (stat->type_atoms[type] > 0)
            save_type(stat, type, out);
    put_list(out, stat->closest_count);
    for (const ClosePair *pair = stat->closest; pair < stat->closest + stat->closest_count;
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

void neighbor_stat_restore(NeighborStat *stat, Cursor *from, const SavedTypes *types) {
    Cursor all = take_list(from);
    stat->frames += take_count(&all);
    Cursor cutoffs = take_list(&all);
    for (int i = 0; i < stat->cutoff_count; i++) {
        int most = (int)take_integer(&cutoffs, 0, INT32_MAX / 2);
        add_counts(&stat->cutoffs[i], most, take_count(&cutoffs));
    }
    for (Cursor list = take_list(&all); list.left;)
        restore_type(stat, take_list(&list), types);
    for (Cursor list = take_list(&all); list.left;) {
        Cursor fields = take_list(&list);
        ClosePair pair = {.distance = take_real(&fields)};
        pair.system = take_count(&fields);
        pair.name = take_text(&fields);
        pair.frame = take_count(&fields);
        for (int i = 0; i < 2; i++)
            pair.atoms[i] = (int)take_integer(&fields, 0, MAX_ATOMS);
        neighbor_stat_rank_pair(stat, &pair);
    }
}
