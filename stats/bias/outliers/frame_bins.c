#include "stats/bias/outliers/frame_bins.h"

#include "base/util.h"

#include <math.h>

// For each type, what is taken from a target before the fit and after it, and from a label.
typedef struct {
    double before[MAX_TYPES], after[MAX_TYPES], bias[MAX_TYPES];
} Shifts;

static int bin_of(double value, const Histogram *range) {
    double place = (value - range->low) / (range->high - range->low) * PLOT_BINS;
    return place >= 0 && place < PLOT_BINS ? (int)place : -1;
}

// The label and the prediction per atom are each less the new bias.
static void place_frame(const Shifts *shifts, const Composition *composition, FrameTarget frame,
                        double values[PLOTS]) {
    double atoms = MAX(composition->atoms, 1);
    values[PLOT_BEFORE] = (frame.target - composition_sum(composition, shifts->before)) / atoms;
    values[PLOT_AFTER] = (frame.target - composition_sum(composition, shifts->after)) / atoms;
    values[PLOT_LABEL] = (frame.label - composition_sum(composition, shifts->bias)) / atoms;
    values[PLOT_PREDICTION] = values[PLOT_LABEL] - values[PLOT_AFTER];
}

static Histogram *range_of(Findings *findings, int plot) {
    return &findings->plots[plot == PLOT_PREDICTION ? PLOT_LABEL : plot];
}

// The ranges leave out the frames that stand apart, which would squeeze the rest into a bin.
static void find_ranges(Classifier *classifier, const Shifts *shifts, Findings *findings) {
    double values[PLOTS];
    for (int i = 0; i < PLOTS; i++)
        findings->plots[i] = (Histogram){.low = INFINITY, .high = -INFINITY};
    while (classifier_next_system(classifier))
        for (ClassifiedFrame frame; classifier_next_frame(classifier, &frame);) {
            place_frame(shifts, &classifier->file->composition, frame.stored, values);
            for (int i = 0; frame.category != CLASS_OUTLIER && i < PLOTS; i++) {
                Histogram *range = range_of(findings, i);
                range->low = fmin(range->low, values[i] - LEAST_SPREAD);
                range->high = fmax(range->high, values[i] + LEAST_SPREAD);
            }
        }
}

static void count_frames(TargetFile *file, const Shifts *shifts, Findings *findings) {
    FrameTarget frame;
    double values[PLOTS];
    int bins[PLOTS];
    while (target_file_next_system(file))
        for (bool changed = false; target_file_next_frame(file, &frame, &changed);) {
            place_frame(shifts, &file->composition, frame, values);
            for (int i = 0; i < PLOTS; i++)
                if ((bins[i] = bin_of(values[i], range_of(findings, i))) >= 0)
                    findings->plots[i].counts[bins[i]]++;
            if (bins[PLOT_LABEL] >= 0 && bins[PLOT_PREDICTION] >= 0)
                findings->parity[bins[PLOT_LABEL]][bins[PLOT_PREDICTION]]++;
        }
}

bool frame_bins_fill(Classifier *classifier, const FitSpec *fit, const Result *result,
                     Findings *findings, Error *error) {
    Shifts shifts = {0};
    for (int i = 0; i < result->type_count; i++) {
        const TypeResult *type = &result->types[i];
        const int number = fit->type_order[i];
        if (type->status == TYPE_EXCLUDED)
            continue;
        shifts.before[number] = fit->model && result->mode == MODE_SET ? type->old_bias : 0;
        shifts.after[number] = fit_shift(fit, type);
        shifts.bias[number] = type->bias;
    }
    find_ranges(classifier, &shifts, findings);
    if (!target_file_rewind(classifier->file, error))
        return false;
    count_frames(classifier->file, &shifts, findings);
    return target_file_rewind(classifier->file, error);
}
