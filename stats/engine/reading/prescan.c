#include "stats/engine/reading/prescan.h"

// More atoms than these change no decision.
enum { ENOUGH_ATOMS = 1 << 16, BATCH_ATOMS = 1 << 14 };

typedef struct {
    DataSize data_size;
    bool seen[MAX_TYPES], enough;
} Prescan;

static bool take(void *context, BatchItem *item, Error *error) {
    Prescan *scan = context;
    for (int i = 0; i < item->batch.span_count; i++) {
        const Span *span = &item->batch.spans[i];
        for (int frame = 0; frame < span->frames && !scan->enough; frame++) {
            const int32_t *types = span_types(span, frame);
            for (int atom = 0; atom < span->atoms; atom++)
                if (types[atom] >= 0 && !scan->seen[item->numbers[i][types[atom]]]) {
                    scan->seen[item->numbers[i][types[atom]]] = true;
                    scan->data_size.types++;
                }
            scan->data_size.atoms += span->atoms;
            scan->enough = scan->data_size.atoms >= ENOUGH_ATOMS;
        }
    }
    return !scan->enough || FAIL_AS(error, ERROR_ENOUGH, "enough is read");
}

DataSize prescan_data_size(const ReadingSpec *spec) {
    ReadingSpec start = *spec;
    start.journal = NULL;
    start.data.arrays = NO_ARRAYS;
    start.data.batch_atoms = BATCH_ATOMS;
    start.data.threads = 1;
    start.data.skipped = start.data.broken = start.data.warn = NULL;
    Prescan scan = {0};
    Error ignored;
    reading_run(&start, &(Reduction){.context = &scan, .take = take}, &ignored);
    return scan.data_size;
}
