#include "stats/engine/state/numbering.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool numbering_start(Numbering *numbering, const Names *model, const Names *given, Arena *arena,
                     Error *error) {
    const Names *first = model ? model : given;
    *numbering = (Numbering){.types.arena = arena, .closed = model != NULL};
    for (int i = 0; first && i < first->count; i++)
        if (names_add(&numbering->types, first->names[i].text, error) < 0)
            return false;
    numbering->initial_count = numbering->types.count;
    return true;
}

static int refuse(const Numbering *numbering, const char *name, Error *error) {
    char known[600];
    if (numbering->closed)
        error_set(error, "the model has no type %s; its types are %s", name,
                  names_join(&numbering->types, known, sizeof known));
    else
        error_set(error, "more than %d atom types", MAX_TYPES);
    return -1;
}

int numbering_add(Numbering *numbering, const char *name, Error *error) {
    int number = names_find(&numbering->types, name);
    if (number >= 0)
        return number;
    return numbering->closed || numbering->types.count == MAX_TYPES
               ? refuse(numbering, name, error)
               : names_add(&numbering->types, name, error);
}

// As in DeePMD-kit, types without names are numbered as the model's are.
static int number_of(Numbering *numbering, const Span *span, int type, Error *error) {
    char text[16];
    snprintf(text, sizeof text, "%d", type);
    int number =
        span->type_names || !numbering->closed
            ? numbering_add(numbering, span->type_names ? span->type_names[type] : text, error)
        : type < numbering->types.count ? type
                                        : refuse(numbering, text, error);
    if (number >= 0)
        return number;
    size_t at = 0;
    while (span->types[at] != type)
        at++;
    span_prefix_error(span, (int)(at / span->atoms), error);
    return -1;
}

const int32_t *numbering_translate(Numbering *numbering, const Span *span, Arena *arena,
                                   Error *error) {
    int count = span->present_count ? span->present[span->present_count - 1] + 1 : 0;
    int32_t *numbers = ARENA_ARRAY(arena, int32_t, count, error);
    for (int i = 0; numbers && i < span->present_count; i++) {
        numbers[span->present[i]] = number_of(numbering, span, span->present[i], error);
        if (numbers[span->present[i]] < 0)
            return NULL;
    }
    return numbers;
}

static int compare_names(const void *a, const void *b, void *names) {
    return strverscmp(((Name *)names)[*(const int *)a].text, ((Name *)names)[*(const int *)b].text);
}

const int *numbering_order(const Numbering *numbering, Error *error) {
    const Names *types = &numbering->types;
    const int fixed = numbering->initial_count;
    int *order = ARENA_ARRAY(types->arena, int, types->count, error);
    for (int i = 0; order && i < types->count; i++)
        order[i] = i;
    if (order)
        qsort_r(order + fixed, types->count - fixed, sizeof *order, compare_names, types->names);
    return order;
}
