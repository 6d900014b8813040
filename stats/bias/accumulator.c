#include "stats/bias/accumulator.h"

#include "stats/bias/energies_csv.h"
#include "stats/bias/fit/fit_sums_record.h"
#include "stats/bias/span_record.h"

#include <math.h>

// One frame of a span.
typedef struct {
    const Span *span;
    int frame;
    const int32_t *types, *numbers;
    const double *energies; // predicted, of each atom; may be NULL
} FrameView;

static TypeSums *type_of(FitSums *sums, const FrameView *view, int atom) {
    return &sums->types[view->numbers[view->types[atom]]];
}

// Returns the frame's predicted energy.
static double add_predictions(FitSums *sums, const FrameView *view, bool labelled) {
    double sum = 0;
    for (int i = 0; i < view->span->atoms; i++) {
        sum += view->energies[i];
        if (view->types[i] >= 0 && labelled)
            moments_add(&type_of(sums, view, i)->predicted, view->energies[i]);
    }
    return sum;
}

// Returns their sum.
static double add_atomic_labels(FitSums *sums, const FrameView *view, const Array *labels,
                                Mode mode) {
    double sum = 0, label = 0;
    for (int i = 0; i < view->span->atoms; i++) {
        if (view->types[i] < 0)
            continue;
        numbers_to_double(labels->type, labels->data, view->frame * labels->width + i, 1, &label);
        moments_add(&type_of(sums, view, i)->atomic,
                    mode == MODE_CHANGE && view->energies ? label - view->energies[i] : label);
        sum += label;
    }
    return sum;
}

static void add_forces(FitSums *sums, const FrameView *view, const Array *forces) {
    for (int i = 0; i < view->span->atoms; i++) {
        if (view->types[i] < 0)
            continue;
        double force[3];
        numbers_to_double(forces->type, forces->data, view->frame * forces->width + 3 * (size_t)i,
                          3, force);
        TypeSums *type = type_of(sums, view, i);
        type->force_squares += force[0] * force[0] + force[1] * force[1] + force[2] * force[2];
        type->force_atoms++;
    }
}

// Frames that are replayed go through these two as well, so they use only as much of the span as
// span_record_take_start sets.
static bool start_run(Accumulator *accumulator, const Span *span, int frame, int count,
                      Error *error) {
    const bool fitted = accumulator->use == FRAME_FITTED;
    if (fitted && accumulator->targets)
        target_file_start(accumulator->targets, span, frame, count, &accumulator->composition);
    return !fitted || fit_sums_start(accumulator->sums, &accumulator->composition, error);
}

static inline void add_frame(Accumulator *accumulator, const Span *span, int frame, double label,
                             double energy) {
    double target = accumulator->mode == MODE_CHANGE ? label - energy : label;
    if (accumulator->use == FRAME_FITTED)
        fit_sums_add(accumulator->sums, target);
    else if (accumulator->use == FRAME_OF_ZERO_WEIGHT)
        accumulator->sums->zero_weight_frames++;
    else
        accumulator->sums->unlabelled_frames++;
    if (accumulator->use == FRAME_FITTED && accumulator->targets)
        target_file_add(accumulator->targets, (FrameTarget){label, target});
    if (accumulator->energies)
        energies_csv_write_row(accumulator->energies, span, frame, accumulator->composition.atoms,
                               label, energy);
}

bool accumulator_add_span(Accumulator *accumulator, const Span *span, const int32_t *numbers,
                          const SpanPrediction *prediction, Error *error) {
    FitSums *sums = accumulator->sums;
    RecordWriter *record = accumulator->journal ? &accumulator->record : NULL;
    const Array *labels = span_array(span, "energy"), *atomic = span_array(span, "atom_ener");
    accumulator->use = frame_use_of(span);
    const Array *forces =
        accumulator->use == FRAME_OF_ZERO_WEIGHT ? NULL : span_array(span, "force");
    const bool labelled = accumulator->use == FRAME_FITTED,
               predicted = prediction && prediction->energies;
    const int run_frames = span->same_types ? span->frames : 1;
    if (record)
        span_record_put_start(record, span, accumulator->use);
    for (int frame = 0; frame < span->frames; frame++) {
        const FrameView view = {
            .span = span,
            .frame = frame,
            .types = span_types(span, frame),
            .numbers = numbers,
            .energies = predicted ? prediction->energies + (size_t)frame * span->atoms : NULL};
        if (frame == 0 || !span->same_types) {
            composition_count(&accumulator->composition, view.types, span->atoms, numbers);
            if (!start_run(accumulator, span, frame, run_frames, error))
                return false;
            if (record)
                span_record_put_run(record, &accumulator->composition, run_frames);
        }
        double energy = predicted ? add_predictions(sums, &view, labelled) : NAN;
        double label =
            atomic && labelled ? add_atomic_labels(sums, &view, atomic, accumulator->mode) : NAN;
        if (labels)
            numbers_to_double(labels->type, labels->data, frame, 1, &label);
        add_frame(accumulator, span, frame, label, energy);
        if (record)
            span_record_put_frame(record, label, energy);
        if (forces)
            add_forces(sums, &view, forces);
        sums->cut_atoms += predicted && labelled ? prediction->cut_atoms[frame] : 0;
    }
    return !record || journal_add_frames(accumulator->journal, span->position, record, error);
}

static bool replay_span(void *context, Cursor *record, const SavedTypes *types, Error *error) {
    Accumulator *accumulator = context;
    Span span;
    accumulator->use = span_record_take_start(record, &span);
    for (int frame = 0; record->left;) {
        Cursor run = span_record_take_run(record, types, &accumulator->composition);
        if (!*run.failed && !start_run(accumulator, &span, frame, run.left / 2, error))
            return false;
        while (run.left && !*run.failed) {
            double label = take_real(&run);
            add_frame(accumulator, &span, frame++, label, take_real(&run));
        }
    }
    return true;
}

static void save(void *context, RecordWriter *out) {
    fit_sums_save(((Accumulator *)context)->sums, out);
}

static void restore(void *context, Cursor *list, const SavedTypes *types) {
    fit_sums_restore(((Accumulator *)context)->sums, list, types);
}

StateCodec accumulator_codec(Accumulator *accumulator) {
    return (StateCodec){
        .context = accumulator, .save = save, .restore = restore, .replay = replay_span};
}

void accumulator_free(Accumulator *accumulator) {
    record_writer_free(&accumulator->record);
}
