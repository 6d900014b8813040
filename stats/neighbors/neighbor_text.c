#include "stats/neighbors/neighbor_text.h"

#include "base/text.h"
#include "base/trees/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static double mean_count(const NeighborStat *neighbor_stat, int shell) {
    return (double)neighbor_stat->shells[shell].neighbors / (double)neighbor_stat->atoms;
}

void neighbor_stat_write_table(const NeighborStatSpec *spec, const NeighborStat *neighbor_stat,
                               const int *order, FILE *out) {
    const Names *types = &spec->source.numbering->types;
    fprintf(out, "Frames: %" PRId64 "; atoms: %" PRId64 "\n", neighbor_stat->frames,
            neighbor_stat->atoms);
    for (int i = 0; i < spec->cutoff_count; i++) {
        const CutoffResult *shell = &neighbor_stat->shells[i];
        fprintf(out, "\nWithin %g Å an atom has %.1f neighbours on average.\n",
                spec->shells[i].cutoff, mean_count(neighbor_stat, i));
        fprintf(out, "%-8s %8s %14s\n", "type", "most", "suggested sel");
        for (int at = 0; at <= types->count; at++) {
            const char *name = at < types->count ? types->names[order[at]].text : "(all)";
            int most = at < types->count ? shell->most_of_type[order[at]] : shell->most;
            text_write_printable(out, name);
            fprintf(out, "%*s %8d %14d\n", strlen(name) < 8 ? 8 - (int)strlen(name) : 0, "", most,
                    neighbor_stat_slots(most, DEFAULT_SLOT_RATIO));
        }
    }
    fputs(neighbor_stat->closest_count ? "\nClosest pairs:\n"
                                       : "\nNo two atoms are within the cutoff.\n",
          out);
    for (const ClosePair *pair = neighbor_stat->closest;
         pair < neighbor_stat->closest + neighbor_stat->closest_count; pair++) {
        fprintf(out, "  %.6f Å  ", pair->distance);
        text_write_printable(out, pair->name);
        fprintf(out, ", frame %" PRId64 ", atoms %d and %d\n", pair->frame, pair->atoms[0],
                pair->atoms[1]);
    }
}

static json_t *shell_json(const NeighborStatSpec *spec, const NeighborStat *neighbor_stat,
                          const int *order, int number) {
    const Names *names = &spec->source.numbering->types;
    const CutoffResult *shell = &neighbor_stat->shells[number];
    json_t *types = json_array();
    for (int i = 0; i < names->count; i++) {
        int most = shell->most_of_type[order[i]];
        types = json_appended(
            types, json_pack("{so si si}", "name", json_text(names->names[order[i]].text), "max",
                             most, "sel", neighbor_stat_slots(most, DEFAULT_SLOT_RATIO)));
    }
    return json_pack("{sf sf si si so}", "rcut", spec->shells[number].cutoff, "mean",
                     mean_count(neighbor_stat, number), "max", shell->most, "sel",
                     neighbor_stat_slots(shell->most, DEFAULT_SLOT_RATIO), "types", types);
}

json_t *neighbor_stat_json(const NeighborStatSpec *spec, const NeighborStat *neighbor_stat,
                           const int *order) {
    json_t *shells = json_array(), *pairs = json_array();
    for (int i = 0; i < spec->cutoff_count; i++)
        shells = json_appended(shells, shell_json(spec, neighbor_stat, order, i));
    for (const ClosePair *pair = neighbor_stat->closest;
         pair < neighbor_stat->closest + neighbor_stat->closest_count; pair++)
        pairs =
            json_appended(pairs, json_pack("{sf so sI s[ii]}", "distance", pair->distance, "system",
                                           json_text(pair->name), "frame", (json_int_t)pair->frame,
                                           "atoms", pair->atoms[0], pair->atoms[1]));
    return json_pack("{si sI sI so so so}", "version", 1, "frames",
                     (json_int_t)neighbor_stat->frames, "atoms", (json_int_t)neighbor_stat->atoms,
                     "min_distance",
                     json_number_or_null(
                         neighbor_stat->closest_count ? neighbor_stat->closest[0].distance : NAN),
                     "cutoffs", shells, "closest", pairs);
}
