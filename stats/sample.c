#include "stats/sample.h"

#include "base/util.h"

#include <string.h>
#include <xxhash.h>

bool sample_measure(Sample *sample, const Batch *batch, Error *error) {
    for (const Span *span = batch->spans; span < batch->spans + batch->span_count; span++) {
        while (sample->system_count <= span->system)
            if (!ARENA_PUSH(sample->arena, sample->lengths, sample->system_count, 0, error))
                return false;
        int64_t *length = &sample->lengths[span->system];
        *length = MAX(*length, span->first_frame + span->frames);
    }
    return true;
}

// Frame n is in the sample if n * wanted + start reaches a multiple of the length that frame n - 1
// does not.
typedef struct {
    unsigned __int128 wanted;
    uint64_t start, length; // the length is 0 for a system that was not measured
} Comb;

static Comb comb_of(const Sample *sample, const Span *span) {
    uint64_t length = span->system < sample->system_count ? sample->lengths[span->system] : 0;
    uint64_t hash = XXH3_64bits_withSeed(span->path, strlen(span->path), sample->seed);
    return (Comb){MIN(length, (uint64_t)sample->frames), length ? hash % length : 0, length};
}

int64_t sample_count(const Sample *sample, const Span *span) {
    Comb comb = comb_of(sample, span);
    unsigned __int128 before =
        span->first_frame * comb.wanted + comb.start + comb.length - comb.wanted;
    return comb.length ? (int64_t)((before + span->frames * comb.wanted) / comb.length -
                                   before / comb.length)
                       : 0;
}

bool sample_thin(const Sample *sample, Batch *batch, Error *error) {
    Span *kept = NULL;
    int count = 0;
    for (const Span *span = batch->spans; span < batch->spans + batch->span_count; span++) {
        Comb comb = comb_of(sample, span);
        if (comb.length == 0)
            return FAIL(error, "%s changed while it was being read", span->location);
        for (int frame = 0; frame < span->frames; frame++) {
            Span one;
            if (((span->first_frame + frame) * comb.wanted + comb.start) % comb.length <
                    comb.wanted &&
                (!span_slice(span, frame, 1, &batch->arena, &one, error) ||
                 !ARENA_PUSH(&batch->arena, kept, count, one, error)))
                return false;
        }
    }
    batch->spans = kept;
    batch->span_count = count;
    return true;
}
