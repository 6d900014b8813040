#include "stats/bias/fit/fit_sums_record.h"

static void put_moments(RecordWriter *out, const Moments *moments) {
    put_integer(out, moments->count);
    put_real(out, moments->pivot);
    put_real(out, moments->sum);
    put_real(out, moments->squares);
}

static void add_moments(Cursor *from, Moments *whole) {
    Moments part = {.count = take_count(from)};
    part.pivot = take_real(from);
    part.sum = take_real(from);
    part.squares = take_real(from);
    moments_merge(whole, &part);
}

static bool has_sums(const TypeSums *type) {
    return type->predicted.count || type->atomic.count || type->force_atoms;
}

void fit_sums_save(const FitSums *sums, RecordWriter *out) {
    size_t count = 0;
    for (int i = 0; i < MAX_TYPES; i++)
        count += has_sums(&sums->types[i]);
    put_list(out, 1 + count);
    put_integer(out, sums->cut_atoms);
    for (const TypeSums *type = sums->types; type < sums->types + MAX_TYPES; type++) {
        if (!has_sums(type))
            continue;
        put_list(out, 11);
        put_integer(out, type - sums->types);
        put_moments(out, &type->predicted);
        put_moments(out, &type->atomic);
        put_integer(out, type->force_atoms);
        put_real(out, type->force_squares);
    }
}

void fit_sums_restore(FitSums *sums, Cursor *list, const SavedTypes *types) {
    sums->cut_atoms += take_count(list);
    while (list->left) {
        Cursor fields = take_list(list);
        TypeSums *type = &sums->types[take_type(&fields, types)];
        add_moments(&fields, &type->predicted);
        add_moments(&fields, &type->atomic);
        type->force_atoms += take_count(&fields);
        type->force_squares += take_real(&fields);
    }
}

void put_composition(RecordWriter *out, const Composition *composition) {
    put_list(out, 2 * (size_t)composition->type_count);
    for (int i = 0; i < composition->type_count; i++) {
        put_integer(out, composition->types[i].type);
        put_integer(out, composition->types[i].count);
    }
}

// Parts number their types as they meet them, so the order may be another here.
void take_composition(Cursor *from, const SavedTypes *types, Composition *composition) {
    Cursor list = take_list(from);
    composition->atoms = composition->type_count = 0;
    while (list.left && composition->type_count < MAX_TYPES) {
        int type = take_type(&list, types), at = composition->type_count++;
        for (; at > 0 && composition->types[at - 1].type > type; at--)
            composition->types[at] = composition->types[at - 1];
        composition->types[at].type = type;
        composition->types[at].count = (int)take_integer(&list, 0, MAX_ATOMS - composition->atoms);
        composition->atoms += composition->types[at].count;
    }
}
