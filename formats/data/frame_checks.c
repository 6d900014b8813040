#include "formats/data/frame_checks.h"

#include "formats/data/common/source.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define NOTICEABLE_EV 1e-3
enum { HALF_MANT_DIG = 11 };

static const char *const LABELS[COUNTED_LABELS] = {"energy", "force", "virial"};

struct BatchWarnings {
    BatchWarnings *next;
    int64_t number;
    Arena arena; // apart from the batch's, which may be reused before they are due
    const char *rounding;
    const char **close_pairs;
    int close_pair_count;
    LabelCounts counts;
};

static bool find_rounding(const Span *span, BatchWarnings *warnings, Error *error) {
    const Array *energies = span_array(span, "energy");
    if (!energies || (energies->type != NUMBER_F32 && energies->type != NUMBER_F16))
        return true;
    const bool single = energies->type == NUMBER_F32;
    for (int frame = 0; frame < span->frames && !warnings->rounding; frame++) {
        double energy = 0;
        numbers_to_double(energies->type, energies->data, frame, 1, &energy);
        double half_step =
            energy ? ldexp(1, ilogb(energy) - (single ? FLT_MANT_DIG : HALF_MANT_DIG)) : 0;
        if (half_step <= NOTICEABLE_EV)
            continue;
        Error note;
        error_set(&note,
                  "%s has rounded the energy %.9g eV by up to %.1f meV; save energies as "
                  "float64",
                  single ? "float32" : "float16", energy, 1e3 * half_step);
        span_prefix_error(span, frame, &note);
        if (!(warnings->rounding = arena_printf(&warnings->arena, error, "%s", note.message)))
            return false;
    }
    return true;
}

static bool note_close_pair(const Span *span, int frame, const AtomPair *pair,
                            BatchWarnings *warnings, Error *error) {
    Error note;
    error_set(&note, "left out, since atoms %d and %d are %.4g Å apart", pair->atoms[0],
              pair->atoms[1], pair->distance);
    span_prefix_error(span, frame, &note);
    const char *text = arena_printf(&warnings->arena, error, "%s", note.message);
    return text && ARENA_PUSH(&warnings->arena, warnings->close_pairs, warnings->close_pair_count,
                              text, error);
}

static bool drop_close_frames(const ReaderOptions *options, Batch *batch, BatchWarnings *warnings,
                              Error *error) {
    const int count = batch->span_count;
    const Span *spans = batch_take_spans(batch);
    for (int i = 0; i < count; i++) {
        const Span *span = &spans[i];
        const AtomPair *pairs =
            options->find_close_pairs(span, options->min_distance, &batch->arena, error);
        for (int first = 0, end = 0; pairs && first < span->frames; first = ++end) {
            while (end < span->frames && pairs[end].distance >= options->min_distance)
                end++;
            if ((end > first && !batch_add_slice(batch, span, first, end - first, error)) ||
                (end < span->frames && !note_close_pair(span, end, &pairs[end], warnings, error)))
                return false;
        }
        if (!pairs)
            return false;
    }
    return true;
}

static void free_warnings(BatchWarnings *warnings) {
    arena_free(&warnings->arena);
    free(warnings);
}

static void add_counts(LabelCounts *sum, const LabelCounts *more) {
    sum->frames += more->frames;
    for (int label = 0; label < COUNTED_LABELS; label++)
        sum->labelled[label] += more->labelled[label];
}

// Systems often differ in their labels. Within one file, that can mean a misspelt key.
static void tell_counts(const ReaderOptions *options, const LabelCounts *counts) {
    for (int label = 0; label < COUNTED_LABELS; label++) {
        Error note;
        error_set(&note, "%" PRId64 " of %" PRId64 " frames have no %s, which the others have",
                  counts->frames - counts->labelled[label], counts->frames, LABELS[label]);
        if (counts->file)
            error_prefix(&note, "%s", counts->file);
        if (counts->labelled[label] > 0 && counts->labelled[label] < counts->frames)
            source_tell(options, counts->file || !options->warn ? options->warn : options->remark,
                        note.message);
    }
}

static void count_labels(FrameChecks *checks, const LabelCounts *counts) {
    if (counts->file != checks->of_file.file) {
        if (checks->of_file.file)
            tell_counts(checks->options, &checks->of_file);
        checks->of_file = (LabelCounts){.file = counts->file};
    }
    add_counts(&checks->of_file, counts);
    add_counts(&checks->in_all, counts);
}

// Takes over the warnings. The lock is held.
static void pass_on(FrameChecks *checks, BatchWarnings *warnings) {
    const ReaderOptions *options = checks->options;
    BatchWarnings **link = &checks->waiting;
    while (*link && (*link)->number < warnings->number)
        link = &(*link)->next;
    warnings->next = *link;
    *link = warnings;
    for (; checks->waiting && checks->waiting->number == checks->next_batch; checks->next_batch++) {
        BatchWarnings *due = checks->waiting;
        if (due->rounding && !checks->rounding_told)
            source_tell(options, options->warn, due->rounding);
        checks->rounding_told |= due->rounding != NULL;
        for (int i = 0; i < due->close_pair_count; i++)
            source_tell(options, options->warn, due->close_pairs[i]);
        count_labels(checks, &due->counts);
        checks->waiting = due->next;
        free_warnings(due);
    }
}

bool frame_checks_run(FrameChecks *checks, Batch *batch, int64_t number, const char *file,
                      Error *error) {
    const ReaderOptions *options = checks->options;
    BatchWarnings *warnings = malloc(sizeof *warnings);
    if (!warnings)
        return FAIL_NO_MEMORY(error);
    *warnings =
        (BatchWarnings){.number = number, .arena.budget = options->budget, .counts.file = file};
    bool ok = !options->min_distance || drop_close_frames(options, batch, warnings, error);
    for (int i = 0; ok && i < batch->span_count; i++) {
        const Span *span = &batch->spans[i];
        ok = find_rounding(span, warnings, error);
        warnings->counts.frames += span->frames;
        for (int label = 0; !options->arrays && label < COUNTED_LABELS; label++)
            warnings->counts.labelled[label] += span_array(span, LABELS[label]) ? span->frames : 0;
    }
    if (!ok) {
        free_warnings(warnings);
        return false;
    }
    pthread_mutex_lock(&checks->lock);
    pass_on(checks, warnings);
    pthread_mutex_unlock(&checks->lock);
    return true;
}

void frame_checks_finish(FrameChecks *checks, bool complete) {
    for (BatchWarnings *left; (left = checks->waiting); free_warnings(left))
        checks->waiting = left->next;
    if (complete && checks->of_file.file)
        tell_counts(checks->options, &checks->of_file);
    if (complete && (!checks->of_file.file || checks->of_file.frames < checks->in_all.frames))
        tell_counts(checks->options, &checks->in_all);
}
