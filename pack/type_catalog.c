#include "pack/type_catalog.h"

#include "base/util.h"

#include <string.h>

// Returns the pack's number for one of the span's types, or -1.
static int number_type(TypeCatalog *catalog, const Span *span, int type, Error *error) {
    int number =
        span->type_names ? names_add(&catalog->names, span->type_names[type], error) : type;
    if (number >= MAX_TYPES) {
        error_set(error, "the data has more than %d types", MAX_TYPES);
        return -1;
    }
    catalog->type_count = MAX(catalog->type_count, number + 1);
    return number;
}

bool catalog_add_frame(TypeCatalog *catalog, const Span *span, int frame, int32_t *types,
                       int *composition, Error *error) {
    // Both are indexed by 1 + the span's type, so that padding comes first.
    int32_t counts[1 + MAX_TYPES];
    int32_t numbers[1 + MAX_TYPES];
    const int32_t *source = span_types(span, frame);
    memset(counts, 0, (1 + span->type_count) * sizeof *counts);
    for (int atom = 0; atom < span->atoms; atom++)
        counts[1 + source[atom]]++;

    int32_t formula[MAX_TYPES]; // atoms of each of the pack's types, without trailing zeros
    int length = 0;
    numbers[0] = PADDING_TYPE;
    for (int i = 0; i < span->present_count; i++) {
        int type = span->present[i];
        if (!counts[1 + type])
            continue;
        int number = numbers[1 + type] = number_type(catalog, span, type, error);
        if (number < 0)
            return span_prefix_error(span, frame, error);
        while (length <= number)
            formula[length++] = 0;
        formula[number] += counts[1 + type];
    }
    for (int atom = 0; atom < span->atoms; atom++)
        types[atom] = numbers[1 + source[atom]];

    bool wanted = false;
    for (int number = 0; number < length; number++)
        wanted |= formula[number] && catalog->chosen[number] < COMPOSITIONS_PER_TYPE;
    *composition = NO_COMPOSITION;
    if (!span_array(span, "energy")) // only labelled frames enter DeePMD-kit's fit
        return true;
    *composition = names_find_bytes(&catalog->compositions, formula, length * sizeof *formula);
    if (*composition != NO_COMPOSITION || !wanted)
        return true;
    for (int number = 0; number < length; number++)
        catalog->chosen[number] += formula[number] > 0;
    *composition =
        names_add_bytes(&catalog->compositions, formula, length * sizeof *formula, error);
    return *composition >= 0;
}
