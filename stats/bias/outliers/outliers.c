// A fault bends the fit, and sound frames then look bad. So frames are judged against a robust fit
// to a sample of the systems.
#include "stats/bias/outliers/outliers.h"

#include "base/util.h"
#include "formats/data/common/list_file.h"
#include "stats/bias/outliers/bend.h"
#include "stats/bias/outliers/frame_bins.h"
#include "stats/bias/outliers/robust_fit.h"

#include <math.h>

typedef struct {
    Summaries summaries;
    SubsetFit fit;
    Expectations expectations;
    Judge judge;
} Search;

// The squares are the normal equations and the refits. Sorting the spill takes less, and comes
// first.
size_t outliers_bytes(int types) {
    return MIB + summaries_bytes(types) + 24 * sizeof(double) * types * types;
}

// Puts the offender, with the name of the spill's system, among the `room` worst. Each place in the
// list has a name's memory of its own.
static void rank(Offender *worst, int *count, int room, Offender offender,
                 TargetFile *target_file) {
    if (*count == room && fabs(offender.residual) <= fabs(worst[room - 1].residual))
        return;
    *count = MIN(*count + 1, room);
    int at = *count - 1;
    offender.name = worst[at].name;
    snprintf(offender.name, target_file->name_bytes, "%s", target_file_name(target_file));
    for (; at > 0 && fabs(worst[at - 1].residual) < fabs(offender.residual); at--)
        worst[at] = worst[at - 1];
    worst[at] = offender;
}

static void note_system(Remarked *remarked, const JudgedSystem *system, TargetFile *target_file) {
    int listed = remarked->systems++ > 0;
    rank(&remarked->worst, &listed, 1,
         (Offender){.number = system->frames, .residual = system->mean}, target_file);
}

static void list_frames(Judge *judge, Findings *findings, FILE *list) {
    TargetFile *target_file = judge->target_file;
    bool varied = false, unchecked = false;
    for (JudgedFrame frame; judge_next_frame(judge, &frame);) {
        const Offender offender = {.number = target_file_frame_number(target_file),
                                   .residual = frame.residual,
                                   .apart = frame.verdict == VERDICT_APART};
        rank(findings->frames, &findings->frame_count, MAX_OFFENDERS, offender, target_file);
        varied |= frame.verdict == VERDICT_VARIED;
        unchecked |= frame.verdict == VERDICT_UNCHECKED;
        if (!offender.apart) {
            rank(&findings->worst_kept, &(int){1}, 1, offender, target_file);
            continue;
        }
        findings->frames_apart++;
        findings->worst_residual = fmax(findings->worst_residual, fabs(frame.residual));
        if (list)
            list_file_write_entry(list, target_file_name(target_file), offender.number);
    }
    if (varied)
        note_system(&findings->varied, &judge->system, target_file);
    if (unchecked)
        note_system(&findings->unchecked, &judge->system, target_file);
}

static bool list_offenders(Judge *judge, Findings *findings, FILE *list, Error *error) {
    const JudgedSystem *system = &judge->system;
    if (list)
        fputs("# Systems, and single frames, that stand apart. For --exclude-from.\n", list);
    while (judge_next_system(judge)) {
        if (!system->whole) {
            list_frames(judge, findings, list);
            continue;
        }
        rank(findings->systems, &findings->system_count, MAX_OFFENDERS,
             (Offender){.number = system->frames, .residual = system->mean, .apart = true},
             judge->target_file);
        findings->systems_apart++;
        findings->worst_residual =
            fmax(findings->worst_residual, fmax(fabs(system->mean), fabs(system->centre)));
        if (list)
            list_file_write_entry(list, target_file_name(judge->target_file), -1);
    }
    return target_file_rewind(judge->target_file, error);
}

static Findings *new_findings(size_t name_bytes, Arena *arena, Error *error) {
    Findings *findings = ARENA_ZEROED(arena, Findings, 1, error);
    char *names = arena_zeroed(arena, 2 * MAX_OFFENDERS + 3, name_bytes, error);
    if (!findings || !names)
        return NULL;
    for (int i = 0; i < MAX_OFFENDERS; i++, names += 2 * name_bytes) {
        findings->systems[i].name = names;
        findings->frames[i].name = names + name_bytes;
    }
    findings->worst_kept.name = names;
    findings->varied.worst.name = names + name_bytes;
    findings->unchecked.worst.name = names + 2 * name_bytes;
    return findings;
}

// NULL on failure.
static Judge *open_judge(const FitSpec *fit, TargetFile *target_file, const Result *result,
                         Arena *arena, Error *error) {
    Search *search = ARENA_ZEROED(arena, Search, 1, error);
    if (!search || !target_file_finish(target_file, arena, error) ||
        !summaries_draw(&search->summaries, fit, result, target_file, arena, error) ||
        !robust_fit(&search->fit, &search->summaries, arena, error) ||
        !expectations_open(&search->expectations, &search->fit, fit->mode, arena, error))
        return NULL;
    search->judge.target_file = target_file;
    search->judge.expectations = &search->expectations;
    return &search->judge;
}

bool outliers_find(const FitSpec *fit, TargetFile *target_file, Result *result, FILE *list,
                   bool with_plots, Arena *arena, Error *error) {
    Arena work = {.budget = arena->budget, .block_bytes = 256 * KIB};
    Findings *findings = new_findings(target_file->name_bytes, arena, error);
    Judge *judge = findings ? open_judge(fit, target_file, result, &work, error) : NULL;
    if (judge) {
        findings->spread = judge->expectations->spread;
        findings->sound_rmse = result->rmse_after;
    }
    bool ok = judge && list_offenders(judge, findings, list, error) &&
              (!findings_any_apart(findings) ||
               bend_measure(judge, fit, result, findings, &work, error)) &&
              (!with_plots || frame_bins_fill(judge, fit, result, findings, error));
    result->findings = findings;
    arena_free(&work);
    return ok;
}
