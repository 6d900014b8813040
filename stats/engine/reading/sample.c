#include "stats/engine/reading/sample.h"

#include "base/util.h"

#include <string.h>
#include <xxhash.h>

Sample sample_new(int64_t frames, uint64_t seed, Budget *budget) {
    return (Sample){.frames = frames,
                    .seed = seed,
                    .lengths = disk_array_new(sizeof(int64_t), disk_array_share(budget), budget),
                    .lock = PTHREAD_MUTEX_INITIALIZER};
}

void sample_free(Sample *sample) {
    disk_array_free(&sample->lengths);
}

bool sample_measure(Sample *sample, const Batch *batch, Error *error) {
    for (const Span *span = batch->spans; span < batch->spans + batch->span_count; span++) {
        int64_t length = 0;
        disk_array_get(&sample->lengths, span->system, &length);
        length = MAX(length, span->first_frame + span->frames);
        disk_array_set(&sample->lengths, span->system, &length);
    }
    return sample_check(sample, error);
}

bool sample_check(Sample *sample, Error *error) {
    pthread_mutex_lock(&sample->lock);
    bool ok = disk_array_check(&sample->lengths, error);
    pthread_mutex_unlock(&sample->lock);
    return ok;
}

// Systematic sampling: frame n is in the sample if n * wanted + start reaches a multiple of the
// length that frame n - 1 does not.
typedef struct {
    unsigned __int128 wanted;
    uint64_t start, length; // the length is 0 for a system that was not measured
} SystematicSample;

static SystematicSample systematic_sample(Sample *sample, const Span *span) {
    uint64_t length = 0;
    pthread_mutex_lock(&sample->lock);
    disk_array_get(&sample->lengths, span->system, &length);
    pthread_mutex_unlock(&sample->lock);
    uint64_t hash = XXH3_64bits_withSeed(span->path, strlen(span->path), sample->seed);
    return (SystematicSample){.wanted = MIN(length, (uint64_t)sample->frames),
                              .start = length ? hash % length : 0,
                              .length = length};
}

int64_t sample_count(Sample *sample, const Span *span) {
    SystematicSample rule = systematic_sample(sample, span);
    unsigned __int128 before =
        span->first_frame * rule.wanted + rule.start + rule.length - rule.wanted;
    return rule.length ? (int64_t)((before + span->frames * rule.wanted) / rule.length -
                                   before / rule.length)
                       : 0;
}

bool sample_thin(Sample *sample, Batch *batch, Error *error) {
    Span *kept = NULL;
    int count = 0;
    for (const Span *span = batch->spans; span < batch->spans + batch->span_count; span++) {
        SystematicSample rule = systematic_sample(sample, span);
        if (rule.length == 0)
            return sample_check(sample, error) &&
                   FAIL(error, "%s changed while it was being read", span->location);
        for (int frame = 0; frame < span->frames; frame++) {
            Span one;
            if (((span->first_frame + frame) * rule.wanted + rule.start) % rule.length <
                    rule.wanted &&
                (!span_slice(span, frame, 1, &batch->arena, &one, error) ||
                 !ARENA_PUSH(&batch->arena, kept, count, one, error)))
                return false;
        }
    }
    batch->spans = kept;
    batch->span_count = count;
    return true;
}
