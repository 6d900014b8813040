#include "stats/foresight.h"

// More atoms than these change no decision.
enum { FORESEEN_ATOMS = 1 << 16, BATCH_ATOMS = 1 << 14 };

typedef struct {
    Volume volume;
    bool seen[MAX_TYPES], enough;
} Foresight;

static bool take(void *context, StreamItem *item, Error *error) {
    Foresight *sight = context;
    for (int i = 0; i < item->batch.span_count; i++) {
        const Span *span = &item->batch.spans[i];
        for (int frame = 0; frame < span->frames && !sight->enough; frame++) {
            const int32_t *types = span_types(span, frame);
            for (int atom = 0; atom < span->atoms; atom++)
                if (types[atom] >= 0 && !sight->seen[item->numbers[i][types[atom]]]) {
                    sight->seen[item->numbers[i][types[atom]]] = true;
                    sight->volume.types++;
                }
            sight->volume.atoms += span->atoms;
            sight->enough = sight->volume.atoms >= FORESEEN_ATOMS;
        }
    }
    return !sight->enough || FAIL(error, "enough is read");
}

Volume foresee_volume(const StreamSource *source) {
    StreamSource start = *source;
    start.journal = NULL;
    start.data.arrays = (const char *const[]){NULL};
    start.data.batch_atoms = BATCH_ATOMS;
    start.data.threads = 1;
    start.data.skipped = start.data.broken = start.data.warn = NULL;
    Foresight sight = {0};
    Error ignored;
    stream_run(&start, &(StreamSink){.context = &sight, .take = take}, &ignored);
    return sight.volume;
}
