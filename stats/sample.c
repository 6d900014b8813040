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

bool sample_thin(const Sample *sample, Batch *batch, Error *error) {
    Span *kept = NULL;
    int count = 0;
    for (const Span *span = batch->spans; span < batch->spans + batch->span_count; span++) {
        if (span->system >= sample->system_count || sample->lengths[span->system] == 0)
            return FAIL(error, "%s changed while it was being read", span->location);
        uint64_t length = sample->lengths[span->system];
        unsigned __int128 wanted = MIN(length, (uint64_t)sample->frames);
        uint64_t start =
            XXH3_64bits_withSeed(span->path, strlen(span->path), sample->seed) % length;
        for (int frame = 0; frame < span->frames; frame++) {
            Span one;
            if (((span->first_frame + frame) * wanted + start) % length < wanted &&
                (!span_slice(span, frame, 1, &batch->arena, &one, error) ||
                 !ARENA_PUSH(&batch->arena, kept, count, one, error)))
                return false;
        }
    }
    batch->spans = kept;
    batch->span_count = count;
    return true;
}
