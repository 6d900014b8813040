#include "stats/engine/reading/numbered_types.h"

#include <stdio.h>

enum { BATCH_ATOMS = 1 << 12 };

typedef struct {
    int model_types, used_types;
    char first_system[1024];
} TypeUse;

static bool take(void *context, BatchItem *item, Error *error) {
    TypeUse *use = context;
    if (item->batch.span_count && !*use->first_system)
        span_system(item->batch.spans, use->first_system, sizeof use->first_system);
    use->used_types = item->position.seen_count;
    return (!(item->position.naming & TYPES_NAMED) && use->used_types < use->model_types) ||
           FAIL_AS(error, ERROR_ENOUGH, "the guess is safe, or not needed");
}

bool numbered_types_check(const ReadingSpec *spec, Error *error) {
    const Numbering *numbering = spec->numbering;
    if (!numbering->closed || spec->data.type_map->count || journal_merges(spec->journal))
        return true;
    ReadingSpec types = {
        .data = spec->data, .numbering = spec->numbering, .progress = spec->progress};
    types.data.arrays = NO_ARRAYS;
    types.data.batch_atoms = BATCH_ATOMS;
    types.data.threads = 1;
    types.data.min_distance = 0;
    types.data.skipped = types.data.broken = types.data.warn = NULL;
    TypeUse use = {.model_types = numbering->types.count};
    Error stop; // ERROR_ENOUGH, or a fault that the reading proper will report
    if (!reading_run(&types, &(Reduction){.context = &use, .take = take}, &stop) || !use.used_types)
        return true;
    char names[200];
    return FAIL(error,
                "%s has no type_map.raw, and the data uses only %d of the model's %d types (%s); "
                "name its types in their order with --type-map",
                use.first_system, use.used_types, use.model_types,
                names_join(&numbering->types, names, sizeof names));
}
