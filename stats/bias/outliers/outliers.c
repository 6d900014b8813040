// An outlier pulls a least-squares fit towards itself, which masks it and makes sound frames look
// bad. So the search goes in these steps:
//   summaries    a bounded sample of the systems, each reduced to its median
//   robust_fit   least trimmed squares on that sample, and then a forward search
//   null_model   from that fit, how far sound data may lie
//   classifier   every system and frame against those bounds
//   influence    how far the outliers have moved the ordinary fit
#include "stats/bias/outliers/outliers.h"

#include "base/util.h"
#include "formats/data/selection/list_file.h"
#include "stats/bias/outliers/frame_bins.h"
#include "stats/bias/outliers/influence.h"
#include "stats/bias/outliers/robust_fit.h"

#include <math.h>

typedef struct {
    Summaries summaries;
    SubsetFit fit;
    NullModel null_model;
    Classifier classifier;
} OutlierSearch;

// The squares are the normal equations and the refits. Sorting the target file takes less, and
// comes first.
size_t outliers_bytes(int types) {
    return MIB + summaries_bytes(types) + 24 * sizeof(double) * types * types;
}

// Puts the entry, with the name of the file's current system, among the `room` worst. Each place in
// the list has a name's memory of its own.
static void rank(RankedResidual *worst, int *count, int room, RankedResidual entry,
                 TargetFile *file) {
    if (*count == room && fabs(entry.residual) <= fabs(worst[room - 1].residual))
        return;
    *count = MIN(*count + 1, room);
    int at = *count - 1;
    entry.name = worst[at].name;
    snprintf(entry.name, file->name_bytes, "%s", target_file_name(file));
    for (; at > 0 && fabs(worst[at - 1].residual) < fabs(entry.residual); at--)
        worst[at] = worst[at - 1];
    worst[at] = entry;
}

static void note_system(SuspectSystems *suspects, const ClassifiedSystem *system,
                        TargetFile *file) {
    int listed = suspects->systems++ > 0;
    rank(&suspects->worst, &listed, 1,
         (RankedResidual){.number = system->frames, .residual = system->mean}, file);
}

static void list_frames(Classifier *classifier, Findings *findings, FILE *list) {
    TargetFile *file = classifier->file;
    bool varied = false, unchecked = false;
    for (ClassifiedFrame frame; classifier_next_frame(classifier, &frame);) {
        const RankedResidual entry = {.number = target_file_frame_number(file),
                                      .residual = frame.residual,
                                      .apart = frame.category == CLASS_OUTLIER};
        rank(findings->frames, &findings->frame_count, MAX_RANKED, entry, file);
        varied |= frame.category == CLASS_OTHER_POPULATION;
        unchecked |= frame.category == CLASS_UNCHECKED;
        if (!entry.apart) {
            rank(&findings->worst_kept, &(int){1}, 1, entry, file);
            continue;
        }
        findings->frames_apart++;
        findings->worst_residual = fmax(findings->worst_residual, fabs(frame.residual));
        if (list)
            list_file_write_entry(list, target_file_name(file), entry.number);
    }
    if (varied)
        note_system(&findings->varied, &classifier->system, file);
    if (unchecked)
        note_system(&findings->unchecked, &classifier->system, file);
}

static bool list_outliers(Classifier *classifier, Findings *findings, FILE *list, Error *error) {
    const ClassifiedSystem *system = &classifier->system;
    if (list)
        fputs("# Systems, and single frames, that stand apart. For --exclude-from.\n", list);
    while (classifier_next_system(classifier)) {
        if (!system->whole) {
            list_frames(classifier, findings, list);
            continue;
        }
        rank(findings->systems, &findings->system_count, MAX_RANKED,
             (RankedResidual){.number = system->frames, .residual = system->mean, .apart = true},
             classifier->file);
        findings->systems_apart++;
        findings->worst_residual =
            fmax(findings->worst_residual, fmax(fabs(system->mean), fabs(system->centre)));
        if (list)
            list_file_write_entry(list, target_file_name(classifier->file), -1);
    }
    return target_file_rewind(classifier->file, error);
}

static Findings *new_findings(size_t name_bytes, Arena *arena, Error *error) {
    Findings *findings = ARENA_ZEROED(arena, Findings, 1, error);
    char *names = arena_zeroed(arena, 2 * MAX_RANKED + 3, name_bytes, error);
    if (!findings || !names)
        return NULL;
    for (int i = 0; i < MAX_RANKED; i++, names += 2 * name_bytes) {
        findings->systems[i].name = names;
        findings->frames[i].name = names + name_bytes;
    }
    findings->worst_kept.name = names;
    findings->varied.worst.name = names + name_bytes;
    findings->unchecked.worst.name = names + 2 * name_bytes;
    return findings;
}

// NULL on failure.
static Classifier *open_classifier(const FitSpec *fit, TargetFile *file, const Result *result,
                                   Arena *arena, Error *error) {
    OutlierSearch *search = ARENA_ZEROED(arena, OutlierSearch, 1, error);
    if (!search || !target_file_finish(file, arena, error) ||
        !summaries_draw(&search->summaries, fit, result, file, arena, error) ||
        !robust_fit(&search->fit, &search->summaries, arena, error) ||
        !null_model_open(&search->null_model, &search->fit, fit->mode, arena, error))
        return NULL;
    search->classifier.file = file;
    search->classifier.null_model = &search->null_model;
    return &search->classifier;
}

bool outliers_find(const FitSpec *fit, TargetFile *file, Result *result, FILE *list,
                   bool with_plots, Arena *arena, Error *error) {
    Arena work = {.budget = arena->budget, .block_bytes = 256 * KIB};
    Findings *findings = new_findings(file->name_bytes, arena, error);
    Classifier *classifier = findings ? open_classifier(fit, file, result, &work, error) : NULL;
    if (classifier) {
        findings->spread = classifier->null_model->spread;
        findings->sound_rmse = result->rmse_after;
    }
    bool ok = classifier && list_outliers(classifier, findings, list, error) &&
              (!findings_any_apart(findings) ||
               influence_measure(classifier, fit, result, findings, &work, error)) &&
              (!with_plots || frame_bins_fill(classifier, fit, result, findings, error));
    result->findings = findings;
    arena_free(&work);
    return ok;
}
