#include "stats/engine/reading/prescan.h"

// More atoms than these change no decision.
enum { FORESEEN_ATOMS = 1 << 16, BATCH_ATOMS = 1 << 14 };

typedef struct {
    DataSize data_size;
    bool seen[MAX_TYPES], enough;
} Prescan;

static bool take(void *context, BatchItem *item, Error *error) {
    Prescan *sight = context;
    for (int i = 0; i < item->batch.span_count; i++) {
        const Span *span = &item->batch.spans[i];
        for (int frame = 0; frame < span->frames && !sight->enough; frame++) {
            const int32_t *types = span_types(span, frame);
            for (int atom = 0; atom < span->atoms; atom++)
                if (types[atom] >= 0 && !sight->seen[item->numbers[i][types[atom]]]) {
                    sight->seen[item->numbers[i][types[atom]]] = true;
                    sight->data_size.types++;
                }
            sight->data_size.atoms += span->atoms;
            sight->enough = sight->data_size.atoms >= FORESEEN_ATOMS;
        }
    }
    return !sight->enough || FAIL(error, "enough is read");
}

DataSize prescan_data_size(const EngineInput *source) {
    EngineInput start = *source;
    start.journal = NULL;
    start.data.arrays = (const char *const[]){NULL};
    start.data.batch_atoms = BATCH_ATOMS;
    start.data.threads = 1;
    start.data.skipped = start.data.broken = start.data.warn = NULL;
    Prescan sight = {0};
    Error ignored;
    engine_run(&start, &(Reduction){.context = &sight, .take = take}, &ignored);
    return sight.data_size;
}
