#include "stats/bias/fit/fit_sums.h"

#include <math.h>
#include <string.h>

void moments_merge(Moments *whole, const Moments *part) {
    if (whole->count == 0)
        whole->pivot = part->pivot;
    double shift = part->pivot - whole->pivot, moved = shift * (double)part->count;
    whole->count += part->count;
    whole->sum += part->sum + moved;
    whole->squares += part->squares + shift * (2 * part->sum + moved);
}

double moments_mean(const Moments *moments) {
    return moments->count ? moments->pivot + moments->sum / (double)moments->count : NAN;
}

static double centred_squares(const Moments *moments) {
    double squares = moments->squares - moments->sum * moments->sum / (double)moments->count;
    return squares < 0 ? 0 : squares;
}

double moments_spread(const Moments *moments) {
    return moments->count ? sqrt(centred_squares(moments) / (double)moments->count) : NAN;
}

void composition_count(Composition *composition, const int32_t *types, int atoms,
                       const int32_t *numbering) {
    enum { BITS = 64 };
    uint64_t seen[MAX_TYPES / BITS] = {0};
    int counts[MAX_TYPES]; // valid only where seen, so that it needs no clearing
    for (int i = 0; i < atoms; i++) {
        if (types[i] < 0)
            continue;
        int type = numbering[types[i]];
        counts[type] = seen[type / BITS] >> type % BITS & 1 ? counts[type] + 1 : 1;
        seen[type / BITS] |= (uint64_t)1 << type % BITS;
    }
    composition->atoms = composition->type_count = 0;
    for (int word = 0; word < MAX_TYPES / BITS; word++)
        for (; seen[word]; seen[word] &= seen[word] - 1) {
            int type = word * BITS + __builtin_ctzll(seen[word]);
            composition->types[composition->type_count].type = type;
            composition->types[composition->type_count++].count = counts[type];
            composition->atoms += counts[type];
        }
}

static void add_rows(const FitSums *sums, QrFactor *factor, double scale, double one) {
    const Composition *composition = &sums->composition;
    double weight = sqrt((double)sums->targets.count) * scale;
    for (int i = 0; i < composition->type_count; i++) {
        int column = sums->types[composition->types[i].type].column;
        if (column)
            factor->row[column - 1] = weight * composition->types[i].count;
    }
    factor->row[qr_factor_one(factor)] = weight * one;
    factor->row[qr_factor_target(factor)] = weight * moments_mean(&sums->targets);
    qr_factor_add_row(factor);
    factor->row[qr_factor_target(factor)] = scale * sqrt(centred_squares(&sums->targets));
    qr_factor_add_row(factor);
}

bool fit_sums_flush(FitSums *sums, Error *error) {
    const Composition *composition = &sums->composition;
    int64_t frames = sums->targets.count;
    int columns = sums->totals.columns;
    for (int i = 0; frames > 0 && i < composition->type_count; i++) {
        int number = composition->types[i].type;
        TypeSums *type = &sums->types[number];
        type->frames += frames;
        type->atoms += frames * composition->types[i].count;
        if (!type->column && !(sums->excluded && sums->excluded[number]))
            type->column = ++columns;
    }
    if (!qr_factor_widen(&sums->totals, columns, sums->arena, error) ||
        !qr_factor_widen(&sums->per_atom, columns, sums->arena, error))
        return false;
    if (frames > 0)
        add_rows(sums, &sums->totals, 1, 1);
    if (frames > 0 && composition->atoms > 0)
        add_rows(sums, &sums->per_atom, 1.0 / composition->atoms, 0);
    sums->frames += frames;
    sums->atoms += frames * composition->atoms;
    sums->empty_frames += composition->atoms ? 0 : frames;
    sums->targets = (Moments){0};
    return true;
}

bool fit_sums_start(FitSums *sums, const Composition *composition, Error *error) {
    size_t bytes = composition_bytes(composition);
    if (memcmp(&sums->composition, composition, bytes) == 0)
        return true;
    if (!fit_sums_flush(sums, error))
        return false;
    memcpy(&sums->composition, composition, bytes);
    return true;
}
