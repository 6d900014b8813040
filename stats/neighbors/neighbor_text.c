#include "stats/neighbors/neighbor_text.h"

#include "base/text.h"
#include "base/trees/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static double mean_count(const NeighborStat *stat, int number) {
    return (double)stat->cutoffs[number].neighbors / (double)stat->atoms;
}

void neighbor_stat_write_table(const NeighborReport *report, FILE *out) {
    const NeighborStat *stat = report->stat;
    const Names *types = report->types;
    fprintf(out, "Frames: %" PRId64 "; atoms: %" PRId64 "\n", stat->frames, stat->atoms);
    for (int i = 0; i < stat->cutoff_count; i++) {
        const CutoffResult *within = &stat->cutoffs[i];
        fprintf(out, "\nWithin %g Å an atom has %.1f neighbours on average.\n",
                report->cutoffs[i].cutoff, mean_count(stat, i));
        fprintf(out, "%-8s %8s %14s\n", "type", "most", "suggested sel");
        for (int at = 0; at <= types->count; at++) {
            const char *name = at < types->count ? types->names[report->order[at]].text : "(all)";
            int most = at < types->count ? within->most_of_type[report->order[at]] : within->most;
            text_write_printable(out, name);
            fprintf(out, "%*s %8d %14d\n", strlen(name) < 8 ? 8 - (int)strlen(name) : 0, "", most,
                    neighbor_stat_slots(most, DEFAULT_SLOT_RATIO));
        }
    }
    fputs(stat->closest_count ? "\nClosest pairs:\n" : "\nNo two atoms are within the cutoff.\n",
          out);
    for (const ClosePair *pair = stat->closest; pair < stat->closest + stat->closest_count;
         pair++) {
        fprintf(out, "  %.6f Å  ", pair->distance);
        text_write_printable(out, pair->name);
        fprintf(out, ", frame %" PRId64 ", atoms %d and %d\n", pair->frame, pair->atoms[0],
                pair->atoms[1]);
    }
}

static json_t *cutoff_json(const NeighborReport *report, int number) {
    const NeighborStat *stat = report->stat;
    const Names *names = report->types;
    const CutoffResult *within = &stat->cutoffs[number];
    json_t *types = json_array();
    for (int i = 0; i < names->count; i++) {
        int most = within->most_of_type[report->order[i]];
        types = json_appended(
            types, json_pack("{so si si}", "name", json_text(names->names[report->order[i]].text),
                             "max", most, "sel", neighbor_stat_slots(most, DEFAULT_SLOT_RATIO)));
    }
    return json_pack("{sf sf si si so}", "rcut", report->cutoffs[number].cutoff, "mean",
                     mean_count(stat, number), "max", within->most, "sel",
                     neighbor_stat_slots(within->most, DEFAULT_SLOT_RATIO), "types", types);
}

json_t *neighbor_stat_json(const NeighborReport *report) {
    const NeighborStat *stat = report->stat;
    json_t *cutoffs = json_array(), *pairs = json_array();
    for (int i = 0; i < stat->cutoff_count; i++)
        cutoffs = json_appended(cutoffs, cutoff_json(report, i));
    for (const ClosePair *pair = stat->closest; pair < stat->closest + stat->closest_count; pair++)
        pairs =
            json_appended(pairs, json_pack("{sf so sI s[ii]}", "distance", pair->distance, "system",
                                           json_text(pair->name), "frame", (json_int_t)pair->frame,
                                           "atoms", pair->atoms[0], pair->atoms[1]));
    return json_pack("{si sI sI so so so}", "version", 1, "frames", (json_int_t)stat->frames,
                     "atoms", (json_int_t)stat->atoms, "min_distance",
                     json_number_or_null(stat->closest_count ? stat->closest[0].distance : NAN),
                     "cutoffs", cutoffs, "closest", pairs);
}
