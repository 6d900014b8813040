#include "stats/bias/accumulate.h"

#include "base/text.h"
#include "base/util.h"
#include "formats/data/arrays/frame_weights.h"
#include "stats/bias/fit/fit_sums_record.h"
#include "stats/engine/reading/numbered_types.h"
#include "stats/engine/reading/prescan.h"

#include <inttypes.h>

enum { MAX_READ_ARRAYS = 32 };

// Why frames are in the fit or not. State files hold these numbers.
typedef enum { FRAME_UNLABELLED, FRAME_FITTED, FRAME_OF_ZERO_WEIGHT } FrameUse;
enum { WITHOUT_CELL = 4 }; // is added to them there

typedef struct {
    const AccumulateSpec *spec;
    FitSums *tally;
    DataSize foreseen;
    Composition composition;
    FrameUse use;        // of the span at hand
    RecordWriter record; // of that span, for the journal
} Accumulator;

// One frame of a span.
typedef struct {
    const Span *span;
    int frame;
    const int32_t *types, *numbers;
    const double *energies; // predicted, of each atom; may be NULL
} View;

// For a span whose frames all have the same use.
static FrameUse use_of(const Span *span) {
    if (!frame_has_weight(span, 0))
        return FRAME_OF_ZERO_WEIGHT;
    return span_array(span, "energy") || span_array(span, "atom_ener") ? FRAME_FITTED
                                                                       : FRAME_UNLABELLED;
}

// Cuts the spans where a weight turns to zero or back, so that each has one use.
static bool split_by_weight(BatchItem *item, Error *error) {
    Batch *batch = &item->batch;
    const int count = batch->span_count;
    bool weighted = false;
    for (int i = 0; i < count; i++)
        weighted |= span_has_weights(&batch->spans[i]);
    if (!weighted)
        return true;
    const int32_t **numbers = NULL;
    const Span *spans = batch_take_spans(batch);
    for (int i = 0, pieces = 0; i < count; i++)
        for (int first = 0, end = 0; first < spans[i].frames; first = end) {
            const bool counts = frame_has_weight(&spans[i], first);
            while (end < spans[i].frames && frame_has_weight(&spans[i], end) == counts)
                end++;
            if (!batch_add_slice(batch, &spans[i], first, end - first, error) ||
                !ARENA_PUSH(&batch->arena, numbers, pieces, item->numbers[i], error))
                return false;
        }
    item->numbers = numbers ? numbers : item->numbers;
    return true;
}

static bool predict(void *context, BatchItem *item, Worker *worker, Error *error) {
    const AccumulateSpec *spec = ((Accumulator *)context)->spec;
    const bool wants_all = spec->energies || journal_saves_part(spec->source.journal);
    Batch *batch = &item->batch;
    if (!split_by_weight(item, error))
        return false;
    SpanPrediction *spans = ARENA_ZEROED(&batch->arena, SpanPrediction, batch->span_count, error);
    for (int i = 0; spans && i < batch->span_count; i++) {
        const Span *span = &batch->spans[i];
        if (!wants_all && use_of(span) != FRAME_FITTED)
            continue;
        spans[i] = (SpanPrediction){
            item->numbers[i],
            ARENA_ARRAY(&batch->arena, double, (size_t)span->frames * span->atoms, error),
            ARENA_ARRAY(&batch->arena, int, span->frames, error)};
        if (!spans[i].energies || !spans[i].cut_atoms)
            return false;
    }
    item->own = spans;
    DataSize data_size = ((Accumulator *)context)->foreseen;
    data_size = (DataSize){MAX(data_size.atoms, item->position.atoms),
                           MAX(data_size.types, item->position.seen_count)};
    return spans && predictor_run(spec->predictor, batch, spans, data_size, worker, error);
}

static void write_row(FILE *out, const Span *span, int frame, int atoms, double label,
                      double prediction) {
    text_write_csv_path(out, span->name);
    fprintf(out, ",%" PRId64 ",%d,", span->first_frame + frame, atoms);
    if (!isnan(label))
        fprintf(out, "%.17g", label);
    fputc(',', out);
    if (!isnan(prediction))
        fprintf(out, "%.17g", prediction);
    fputc('\n', out);
}

static TypeSums *type_of(FitSums *tally, const View *view, int atom) {
    return &tally->types[view->numbers[view->types[atom]]];
}

// Returns the frame's predicted energy.
static double add_predictions(FitSums *tally, const View *view, bool labelled) {
    double sum = 0;
    for (int i = 0; i < view->span->atoms; i++) {
        sum += view->energies[i];
        if (view->types[i] >= 0 && labelled)
            moments_add(&type_of(tally, view, i)->predicted, view->energies[i]);
    }
    return sum;
}

// Returns their sum.
static double add_atomic_labels(FitSums *tally, const View *view, const Array *labels, Mode mode) {
    double sum = 0, label = 0;
    for (int i = 0; i < view->span->atoms; i++) {
        if (view->types[i] < 0)
            continue;
        numbers_to_double(labels->type, labels->data, view->frame * labels->width + i, 1, &label);
        moments_add(&type_of(tally, view, i)->atomic,
                    mode == MODE_CHANGE && view->energies ? label - view->energies[i] : label);
        sum += label;
    }
    return sum;
}

static void add_forces(FitSums *tally, const View *view, const Array *forces) {
    for (int i = 0; i < view->span->atoms; i++) {
        if (view->types[i] < 0)
            continue;
        double force[3];
        numbers_to_double(forces->type, forces->data, view->frame * forces->width + 3 * (size_t)i,
                          3, force);
        TypeSums *type = type_of(tally, view, i);
        type->force_squares += force[0] * force[0] + force[1] * force[1] + force[2] * force[2];
        type->force_atoms++;
    }
}

// Frames that are read and frames that are replayed both go through these two, and so give the same
// outputs. Of the span, only its place and periodicity are used.
static bool start_run(Accumulator *accumulator, const Span *span, int frame, int count,
                      Error *error) {
    const bool fitted = accumulator->use == FRAME_FITTED;
    if (fitted && accumulator->spec->target_file)
        target_file_start(accumulator->spec->target_file, span, frame, count,
                          &accumulator->composition);
    return !fitted || fit_sums_start(accumulator->tally, &accumulator->composition, error);
}

static inline void add_frame(Accumulator *accumulator, const Span *span, int frame, double label,
                             double energy) {
    const AccumulateSpec *spec = accumulator->spec;
    double target = spec->mode == MODE_CHANGE ? label - energy : label;
    if (accumulator->use == FRAME_FITTED)
        fit_sums_add(accumulator->tally, target);
    else if (accumulator->use == FRAME_OF_ZERO_WEIGHT)
        accumulator->tally->zero_weight_frames++;
    else
        accumulator->tally->unlabelled_frames++;
    if (accumulator->use == FRAME_FITTED && spec->target_file)
        target_file_add(spec->target_file, (FrameTarget){label, target});
    if (spec->energies)
        write_row(spec->energies, span, frame, accumulator->composition.atoms, label, energy);
}

static bool add_span(Accumulator *accumulator, const Span *span, const int32_t *numbers,
                     const SpanPrediction *prediction, Error *error) {
    const AccumulateSpec *spec = accumulator->spec;
    FitSums *tally = accumulator->tally;
    RecordWriter *record = spec->source.journal ? &accumulator->record : NULL;
    const Array *labels = span_array(span, "energy"), *atomic = span_array(span, "atom_ener");
    accumulator->use = use_of(span);
    const Array *forces =
        accumulator->use == FRAME_OF_ZERO_WEIGHT ? NULL : span_array(span, "force");
    const bool labelled = accumulator->use == FRAME_FITTED,
               predicted = prediction && prediction->energies;
    const int run_frames = span->same_types ? span->frames : 1;
    if (record) {
        put_list(record, 4 + (span->same_types ? 1 : (size_t)span->frames));
        put_integer(record, span->system);
        put_path(record, span->name);
        put_integer(record, span->first_frame);
        put_integer(record, accumulator->use + (span->periodic ? 0 : WITHOUT_CELL));
    }
    for (int frame = 0; frame < span->frames; frame++) {
        View view = {span, frame, span_types(span, frame), numbers,
                     predicted ? prediction->energies + (size_t)frame * span->atoms : NULL};
        if (frame == 0 || !span->same_types) {
            composition_count(&accumulator->composition, view.types, span->atoms, numbers);
            if (!start_run(accumulator, span, frame, run_frames, error))
                return false;
            if (record) {
                put_list(record, 1 + 2 * (size_t)run_frames);
                put_composition(record, &accumulator->composition);
            }
        }
        double energy = predicted ? add_predictions(tally, &view, labelled) : NAN;
        double label =
            atomic && labelled ? add_atomic_labels(tally, &view, atomic, spec->mode) : NAN;
        if (labels)
            numbers_to_double(labels->type, labels->data, frame, 1, &label);
        add_frame(accumulator, span, frame, label, energy);
        if (record) {
            put_real(record, label);
            put_real(record, energy);
        }
        if (forces)
            add_forces(tally, &view, forces);
        tally->cut_atoms += predicted && labelled ? prediction->cut_atoms[frame] : 0;
    }
    return !record || journal_add_frames(spec->source.journal, span->position, record, error);
}

static bool replay_span(void *context, Cursor *record, const SavedTypes *types, Error *error) {
    Accumulator *accumulator = context;
    Span span = {.system = take_count(record)};
    span.name = take_text(record);
    span.first_frame = take_count(record);
    const bool is_version_1 = record->left && record->next->type == MSGPACK_OBJECT_BOOLEAN;
    const int64_t use = is_version_1 ? take_bool(record)
                                     : take_integer(record, 0, WITHOUT_CELL + FRAME_OF_ZERO_WEIGHT);
    span.periodic = use < WITHOUT_CELL;
    accumulator->use = use % WITHOUT_CELL;
    *record->failed |= accumulator->use > FRAME_OF_ZERO_WEIGHT;
    for (int frame = 0; record->left;) {
        Cursor run = take_list(record);
        take_composition(&run, types, &accumulator->composition);
        *run.failed |= run.left == 0;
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
    fit_sums_save(((Accumulator *)context)->tally, out);
}

static void restore(void *context, Cursor *sums, const SavedTypes *types) {
    fit_sums_restore(((Accumulator *)context)->tally, sums, types);
}

static bool take(void *context, BatchItem *item, Error *error) {
    const SpanPrediction *spans = item->own;
    if (!spans && !split_by_weight(item, error))
        return false;
    for (int i = 0; i < item->batch.span_count; i++)
        if (!add_span(context, &item->batch.spans[i], item->numbers[i], spans ? &spans[i] : NULL,
                      error))
            return false;
    return true;
}

bool accumulate_frames(const AccumulateSpec *spec, FitSums *tally, Error *error) {
    const char *arrays[MAX_READ_ARRAYS] = {"energy"};
    int count = 1;
    if (spec->atomic_labels)
        arrays[count++] = "atom_ener";
    if (spec->forces)
        arrays[count++] = "force";
    for (int i = 0; WEIGHT_ARRAYS[i]; i++)
        arrays[count++] = WEIGHT_ARRAYS[i];
    for (int i = 0; spec->predictor && predictor_arrays(spec->predictor)[i]; i++)
        arrays[count++] = predictor_arrays(spec->predictor)[i];
    EngineInput source = spec->source;
    source.data.arrays = arrays;
    source.data.batch_atoms = spec->predictor ? predictor_batch_atoms(spec->predictor) : 0;
    if (!numbered_types_check(&spec->source, error))
        return false;
    if (spec->energies)
        fputs("system,frame,atoms,label,prediction\n", spec->energies);
    Accumulator accumulator = {.spec = spec, .tally = tally};
    if (spec->predictor)
        accumulator.foreseen = prescan_data_size(&spec->source);
    Reduction sink = {&accumulator,
                      spec->predictor ? sizeof(double) : 0,
                      spec->predictor ? predict : NULL,
                      tally ? take : NULL,
                      {&accumulator, save, restore, replay_span}};
    bool ok = engine_run(&source, &sink, error) && (!tally || fit_sums_flush(tally, error));
    record_writer_free(&accumulator.record);
    return ok;
}
