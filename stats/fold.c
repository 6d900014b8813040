#include "stats/fold.h"

#include "base/text.h"
#include "base/util.h"
#include "formats/frame_weights.h"
#include "stats/foresight.h"
#include "stats/numbered_types.h"
#include "stats/tally_record.h"

#include <inttypes.h>

enum { MAX_READ_ARRAYS = 32 };

// Why frames are in the fit or not. State files hold these numbers.
typedef enum { FRAME_UNLABELLED, FRAME_FITTED, FRAME_OF_ZERO_WEIGHT } FrameUse;
enum { WITHOUT_CELL = 4 }; // is added to them there

typedef struct {
    const FoldSpec *spec;
    Tally *tally;
    Volume foreseen;
    Composition composition;
    FrameUse use;        // of the span at hand
    RecordWriter record; // of that span, for the journal
} Folding;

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
static bool split_by_weight(StreamItem *item, Error *error) {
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

static bool predict(void *context, StreamItem *item, Worker *worker, Error *error) {
    const FoldSpec *spec = ((Folding *)context)->spec;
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
    Volume volume = ((Folding *)context)->foreseen;
    volume =
        (Volume){MAX(volume.atoms, item->reach.atoms), MAX(volume.types, item->reach.seen_count)};
    return spans && predictor_run(spec->predictor, batch, spans, volume, worker, error);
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

static TypeTally *type_of(Tally *tally, const View *view, int atom) {
    return &tally->types[view->numbers[view->types[atom]]];
}

// Returns the frame's predicted energy.
static double add_predictions(Tally *tally, const View *view, bool labelled) {
    double sum = 0;
    for (int i = 0; i < view->span->atoms; i++) {
        sum += view->energies[i];
        if (view->types[i] >= 0 && labelled)
            moments_add(&type_of(tally, view, i)->predicted, view->energies[i]);
    }
    return sum;
}

// Returns their sum.
static double add_atomic_labels(Tally *tally, const View *view, const Array *labels, Mode mode) {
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

static void add_forces(Tally *tally, const View *view, const Array *forces) {
    for (int i = 0; i < view->span->atoms; i++) {
        if (view->types[i] < 0)
            continue;
        double force[3];
        numbers_to_double(forces->type, forces->data, view->frame * forces->width + 3 * (size_t)i,
                          3, force);
        TypeTally *type = type_of(tally, view, i);
        type->force_squares += force[0] * force[0] + force[1] * force[1] + force[2] * force[2];
        type->force_atoms++;
    }
}

// Frames that are read and frames that are replayed both go through these two, and so give the same
// outputs. Of the span, only its place and periodicity are used.
static bool start_run(Folding *folding, const Span *span, int frame, int count, Error *error) {
    const bool fitted = folding->use == FRAME_FITTED;
    if (fitted && folding->spec->spill)
        spill_start(folding->spec->spill, span, frame, count, &folding->composition);
    return !fitted || tally_start(folding->tally, &folding->composition, error);
}

static inline void add_frame(Folding *folding, const Span *span, int frame, double label,
                             double energy) {
    const FoldSpec *spec = folding->spec;
    double target = spec->mode == MODE_CHANGE ? label - energy : label;
    if (folding->use == FRAME_FITTED)
        tally_add(folding->tally, target);
    else if (folding->use == FRAME_OF_ZERO_WEIGHT)
        folding->tally->zero_weight_frames++;
    else
        folding->tally->unlabelled_frames++;
    if (folding->use == FRAME_FITTED && spec->spill)
        spill_add(spec->spill, (SpilledFrame){label, target});
    if (spec->energies)
        write_row(spec->energies, span, frame, folding->composition.atoms, label, energy);
}

static bool add_span(Folding *folding, const Span *span, const int32_t *numbers,
                     const SpanPrediction *prediction, Error *error) {
    const FoldSpec *spec = folding->spec;
    Tally *tally = folding->tally;
    RecordWriter *record = spec->source.journal ? &folding->record : NULL;
    const Array *labels = span_array(span, "energy"), *atomic = span_array(span, "atom_ener");
    folding->use = use_of(span);
    const Array *forces = folding->use == FRAME_OF_ZERO_WEIGHT ? NULL : span_array(span, "force");
    const bool labelled = folding->use == FRAME_FITTED,
               predicted = prediction && prediction->energies;
    const int run_frames = span->same_types ? span->frames : 1;
    if (record) {
        put_list(record, 4 + (span->same_types ? 1 : (size_t)span->frames));
        put_integer(record, span->system);
        put_path(record, span->name);
        put_integer(record, span->first_frame);
        put_integer(record, folding->use + (span->periodic ? 0 : WITHOUT_CELL));
    }
    for (int frame = 0; frame < span->frames; frame++) {
        View view = {span, frame, span_types(span, frame), numbers,
                     predicted ? prediction->energies + (size_t)frame * span->atoms : NULL};
        if (frame == 0 || !span->same_types) {
            composition_count(&folding->composition, view.types, span->atoms, numbers);
            if (!start_run(folding, span, frame, run_frames, error))
                return false;
            if (record) {
                put_list(record, 1 + 2 * (size_t)run_frames);
                put_composition(record, &folding->composition);
            }
        }
        double energy = predicted ? add_predictions(tally, &view, labelled) : NAN;
        double label =
            atomic && labelled ? add_atomic_labels(tally, &view, atomic, spec->mode) : NAN;
        if (labels)
            numbers_to_double(labels->type, labels->data, frame, 1, &label);
        add_frame(folding, span, frame, label, energy);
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
    Folding *folding = context;
    Span span = {.system = take_count(record)};
    span.name = take_text(record);
    span.first_frame = take_count(record);
    const bool is_version_1 = record->left && record->next->type == MSGPACK_OBJECT_BOOLEAN;
    const int64_t use = is_version_1 ? take_bool(record)
                                     : take_integer(record, 0, WITHOUT_CELL + FRAME_OF_ZERO_WEIGHT);
    span.periodic = use < WITHOUT_CELL;
    folding->use = use % WITHOUT_CELL;
    *record->failed |= folding->use > FRAME_OF_ZERO_WEIGHT;
    for (int frame = 0; record->left;) {
        Cursor run = take_list(record);
        take_composition(&run, types, &folding->composition);
        *run.failed |= run.left == 0;
        if (!*run.failed && !start_run(folding, &span, frame, run.left / 2, error))
            return false;
        while (run.left && !*run.failed) {
            double label = take_real(&run);
            add_frame(folding, &span, frame++, label, take_real(&run));
        }
    }
    return true;
}

static void save(void *context, RecordWriter *out) {
    tally_save(((Folding *)context)->tally, out);
}

static void restore(void *context, Cursor *sums, const SavedTypes *types) {
    tally_restore(((Folding *)context)->tally, sums, types);
}

static bool take(void *context, StreamItem *item, Error *error) {
    const SpanPrediction *spans = item->own;
    if (!spans && !split_by_weight(item, error))
        return false;
    for (int i = 0; i < item->batch.span_count; i++)
        if (!add_span(context, &item->batch.spans[i], item->numbers[i], spans ? &spans[i] : NULL,
                      error))
            return false;
    return true;
}

bool fold_frames(const FoldSpec *spec, Tally *tally, Error *error) {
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
    StreamSource source = spec->source;
    source.data.arrays = arrays;
    source.data.batch_atoms = spec->predictor ? predictor_batch_atoms(spec->predictor) : 0;
    if (!numbered_types_check(&spec->source, error))
        return false;
    if (spec->energies)
        fputs("system,frame,atoms,label,prediction\n", spec->energies);
    Folding folding = {.spec = spec, .tally = tally};
    if (spec->predictor)
        folding.foreseen = foresee_volume(&spec->source);
    StreamSink sink = {&folding,
                       spec->predictor ? sizeof(double) : 0,
                       spec->predictor ? predict : NULL,
                       tally ? take : NULL,
                       {&folding, save, restore, replay_span}};
    bool ok = stream_run(&source, &sink, error) && (!tally || tally_flush(tally, error));
    record_writer_free(&folding.record);
    return ok;
}
