#include "stats/bias/outliers/bend.h"

#include <math.h>

// Of all frames, or of those that do not stand apart.
static Tally *tally_frames(Judge *judge, const FitSpec *fit, bool all, Arena *arena, Error *error) {
    Tally *tally = ARENA_ZEROED(arena, Tally, 1, error);
    if (!tally)
        return NULL;
    tally->arena = arena;
    tally->excluded = fit->model ? fit->model->excluded : NULL;
    while (judge_next_system(judge))
        for (JudgedFrame frame; judge_next_frame(judge, &frame);) {
            if (frame.changed && !tally_start(tally, &judge->target_file->composition, error))
                return NULL;
            if (all || frame.verdict != VERDICT_APART)
                tally_add(tally, frame.spilled.target);
        }
    return target_file_rewind(judge->target_file, error) && tally_flush(tally, error) ? tally
                                                                                      : NULL;
}

static bool has_atomic_labels(const Result *result) {
    for (int i = 0; i < result->type_count; i++)
        if (result->types[i].status == TYPE_ATOMIC)
            return true;
    return false;
}

bool bend_measure(Judge *judge, const FitSpec *fit, const Result *result, Findings *findings,
                  Arena *arena, Error *error) {
    Result bent = *result, sound;
    // The spill has no labels of atoms, so their frames' fit stands in for the result.
    if (has_atomic_labels(result)) {
        const Tally *all = tally_frames(judge, fit, true, arena, error);
        if (!all || !fit_solve(fit, all, arena, &bent, error))
            return false;
    }
    const Tally *tally = tally_frames(judge, fit, false, arena, error);
    double *moves = ARENA_ZEROED(arena, double, result->type_count, error);
    if (!tally || !moves)
        return false;
    findings->shift = findings->sound_rmse = NAN;
    if (tally->atoms == 0)
        return true;
    if (!fit_solve(fit, tally, arena, &sound, error))
        return false;
    for (int i = 0; i < result->type_count; i++) {
        const int column = tally->types[fit->type_order[i]].column;
        if (column)
            moves[column - 1] = bent.types[i].bias - sound.types[i].bias;
    }
    findings->sound_rmse = sound.rmse_after;
    findings->shift = sqrt(qr_factor_fitted_squares(&tally->per_atom, moves) /
                           (double)(tally->frames - tally->empty_frames));
    return true;
}
