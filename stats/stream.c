#include "stats/stream.h"

#include "base/text.h"
#include "base/util.h"

#include <inttypes.h>
#include <stdlib.h>

#define BATCH_BYTES (512 * KIB)
enum { MAX_READ_ARRAYS = 16 };

typedef struct {
    Batch batch;
    SpanPrediction *spans;
} Item;

typedef struct {
    const StreamSpec *spec;
    Reader *reader;
    Tally *tally;
    Composition composition;
} Streaming;

static Next produce(void *context, void *pointer, size_t *bytes, Error *error) {
    Streaming *streaming = context;
    Batch *batch = &((Item *)pointer)->batch;
    Next next = reader_next(streaming->reader, batch, error);
    *bytes = 2 * batch->bytes + (streaming->spec->predictor ? batch->atoms * sizeof(double) : 0);
    return next;
}

static bool load(void *context, void *item, Worker *worker, Error *error) {
    (void)context, (void)worker;
    return reader_load(&((Item *)item)->batch, error);
}

static bool translate(void *context, void *pointer, Worker *worker, Error *error) {
    const StreamSpec *spec = ((Streaming *)context)->spec;
    Item *item = pointer;
    Batch *batch = &item->batch;
    (void)worker;
    item->spans = ARENA_ZEROED(&batch->arena, SpanPrediction, batch->span_count, error);
    for (int i = 0; item->spans && i < batch->span_count; i++) {
        const Span *span = &batch->spans[i];
        item->spans[i].numbering = numbering_translate(spec->numbering, span, &batch->arena, error);
        if (!item->spans[i].numbering)
            return false;
        if (spec->predictor && (spec->energies || span_array(span, "energy"))) {
            item->spans[i].energies =
                ARENA_ARRAY(&batch->arena, double, (size_t)span->frames * span->atoms, error);
            if (!item->spans[i].energies)
                return false;
        }
    }
    return item->spans != NULL;
}

static bool predict(void *context, void *pointer, Worker *worker, Error *error) {
    Item *item = pointer;
    return predictor_run(((Streaming *)context)->spec->predictor, &item->batch, item->spans, worker,
                         error);
}

static void write_row(FILE *out, const Span *span, int frame, int atoms, double label,
                      double prediction) {
    text_write_csv_path(out, span->path);
    fprintf(out, ",%" PRId64 ",%d,", span->first_frame + frame, atoms);
    if (!isnan(label))
        fprintf(out, "%.17g", label);
    fputc(',', out);
    if (!isnan(prediction))
        fprintf(out, "%.17g", prediction);
    fputc('\n', out);
}

// Returns the frame's predicted energy, or NaN.
static double add_predictions(Tally *tally, const Span *span, const SpanPrediction *prediction,
                              int frame, bool labelled) {
    if (!prediction->energies)
        return NAN;
    const int32_t *types = span_types(span, frame);
    const double *energies = prediction->energies + (size_t)frame * span->atoms;
    double sum = 0;
    for (int i = 0; i < span->atoms; i++) {
        sum += energies[i];
        if (types[i] >= 0 && labelled)
            moments_add(&tally->types[prediction->numbering[types[i]]].predicted, energies[i]);
    }
    return sum;
}

static bool add_span(Streaming *streaming, const Span *span, const SpanPrediction *prediction,
                     Error *error) {
    const StreamSpec *spec = streaming->spec;
    Tally *tally = streaming->tally;
    const Array *labels = span_array(span, "energy");
    for (int frame = 0; frame < span->frames; frame++) {
        if (frame == 0 || !span->same_types) {
            composition_count(&streaming->composition, span_types(span, frame), span->atoms,
                              prediction->numbering);
            if (labels && !tally_start(tally, &streaming->composition, error))
                return false;
        }
        double label = NAN;
        double predicted = add_predictions(tally, span, prediction, frame, labels != NULL);
        if (labels) {
            numbers_to_double(labels->type, labels->data, frame, 1, &label);
            tally_add(tally, spec->mode == MODE_CHANGE ? label - predicted : label);
        }
        if (spec->energies)
            write_row(spec->energies, span, frame, streaming->composition.atoms, label, predicted);
    }
    tally->unlabelled_frames += labels ? 0 : span->frames;
    return true;
}

static bool consume(Streaming *streaming, Pipeline *pipeline, Error *error) {
    const Progress *progress = &streaming->spec->progress;
    int64_t frames = 0, work = 0;
    for (void *taken;;) {
        Next next = pipeline_take(pipeline, &taken, error);
        if (next != NEXT_READY)
            return next == NEXT_END && tally_flush(streaming->tally, error);
        Item *item = taken;
        for (int i = 0; i < item->batch.span_count; i++)
            if (!add_span(streaming, &item->batch.spans[i], &item->spans[i], error))
                return false;
        frames += item->batch.frames;
        work += item->batch.work;
        batch_clear(&item->batch);
        if (progress->due(progress->context))
            progress->report(progress->context, frames, reader_fraction(streaming->reader, work));
    }
}

static bool run(Streaming *streaming, const ReaderOptions *data, Error *error) {
    static const Step STEPS[] = {
        {.run = load}, {.run = translate, .ordered = true}, {.run = predict}};
    size_t capacity = budget_left(data->budget) / 2;
    int slots = (int)CLAMP(capacity / (2 * MIB), 2, 2 * (size_t)data->threads + 1);
    Item *items = calloc(slots, sizeof *items);
    if (!items)
        return FAIL(error, "out of host memory");
    for (int i = 0; i < slots; i++)
        items[i].batch.arena = (Arena){.budget = data->budget, .block_bytes = 256 * KIB};
    Pipeline *pipeline =
        pipeline_start(&(PipelineSpec){.context = streaming,
                                       .produce = produce,
                                       .steps = STEPS,
                                       .step_count = COUNT_OF(STEPS) - !streaming->spec->predictor,
                                       .items = items,
                                       .item_size = sizeof *items,
                                       .slots = slots,
                                       .threads = data->threads,
                                       .capacity = capacity},
                       error);
    bool ok = pipeline && consume(streaming, pipeline, error);
    pipeline_stop(pipeline);
    for (int i = 0; i < slots; i++)
        arena_free(&items[i].batch.arena);
    free(items);
    return ok;
}

bool stream_frames(const StreamSpec *spec, Tally *tally, Error *error) {
    const char *arrays[MAX_READ_ARRAYS] = {"energy"};
    for (int i = 0; spec->predictor && predictor_arrays(spec->predictor)[i]; i++)
        arrays[1 + i] = predictor_arrays(spec->predictor)[i];
    ReaderOptions data = spec->data;
    data.arrays = arrays;
    data.batch_atoms = spec->predictor ? predictor_batch_atoms(spec->predictor) : INT32_MAX;
    data.batch_bytes = BATCH_BYTES;
    if (spec->energies)
        fputs("system,frame,atoms,label,prediction\n", spec->energies);
    Streaming streaming = {.spec = spec, .reader = reader_open(&data, error), .tally = tally};
    bool ok = streaming.reader && run(&streaming, &data, error);
    reader_close(streaming.reader);
    return ok;
}
