#include "stats/bias/outliers/influence.h"

#include <math.h>

// Of all frames, or of those that do not stand apart.
static FitSums *sum_frames(Classifier *classifier, const FitSpec *fit, bool all, Arena *arena,
                           Error *error) {
    FitSums *sums = ARENA_ZEROED(arena, FitSums, 1, error);
    if (!sums)
        return NULL;
    sums->arena = arena;
    sums->excluded = fit->model ? fit->model->excluded : NULL;
    while (classifier_next_system(classifier))
        for (ClassifiedFrame frame; classifier_next_frame(classifier, &frame);) {
            if (frame.changed && !fit_sums_start(sums, &classifier->file->composition, error))
                return NULL;
            if (all || frame.category != CLASS_OUTLIER)
                fit_sums_add(sums, frame.stored.target);
        }
    return target_file_rewind(classifier->file, error) && fit_sums_flush(sums, error) ? sums : NULL;
}

static bool has_atomic_labels(const Result *result) {
    for (int i = 0; i < result->type_count; i++)
        if (result->types[i].status == TYPE_ATOMIC)
            return true;
    return false;
}

bool influence_measure(Classifier *classifier, const FitSpec *fit, const Result *result,
                       Findings *findings, Arena *arena, Error *error) {
    Result with_outliers = *result, sound;
    // The target file has no labels of atoms, so their frames' fit stands in for the result.
    if (has_atomic_labels(result)) {
        const FitSums *all = sum_frames(classifier, fit, true, arena, error);
        if (!all || !fit_solve(fit, all, arena, &with_outliers, error))
            return false;
    }
    const FitSums *sums = sum_frames(classifier, fit, false, arena, error);
    double *moves = ARENA_ZEROED(arena, double, result->type_count, error);
    if (!sums || !moves)
        return false;
    findings->shift = findings->sound_rmse = NAN;
    if (sums->atoms == 0)
        return true;
    if (!fit_solve(fit, sums, arena, &sound, error))
        return false;
    for (int i = 0; i < result->type_count; i++) {
        const int column = sums->types[fit->type_order[i]].column;
        if (column)
            moves[column - 1] = with_outliers.types[i].bias - sound.types[i].bias;
    }
    findings->sound_rmse = sound.rmse_after;
    findings->shift = sqrt(qr_factor_fitted_squares(&sums->per_atom, moves) /
                           (double)(sums->frames - sums->empty_frames));
    return true;
}
