// The fit's sufficient statistics: all that it needs to know of the frames. Its size depends only
// on the number of types.
#pragma once

#include "base/frames.h"
#include "stats/bias/fit/qr_factor.h"

// Sums about a pivot near the mean, so that the spread keeps its digits.
typedef struct {
    int64_t count;
    double pivot, sum, squares;
} Moments;

static inline void moments_add(Moments *moments, double value) {
    if (moments->count++ == 0)
        moments->pivot = value;
    moments->sum += value - moments->pivot;
    moments->squares += (value - moments->pivot) * (value - moments->pivot);
}

void moments_merge(Moments *whole, const Moments *part);

// NaN without values.
double moments_mean(const Moments *moments);
double moments_spread(const Moments *moments);

typedef struct {
    int64_t atoms, frames; // with a label
    int column;            // in the factors, plus one; 0 if it has none
    Moments predicted;
    Moments atomic; // the targets of single atoms, where they are labelled
    int64_t force_atoms;
    double force_squares;
} TypeSums;

// How many atoms of each type a frame has.
typedef struct {
    int atoms; // without padding
    int type_count;
    struct {
        int type, count;
    } types[MAX_TYPES]; // ascending
} Composition;

// What is in use of it.
static inline size_t composition_bytes(const Composition *composition) {
    return offsetof(Composition, types) + composition->type_count * sizeof composition->types[0];
}

// The sum over its atoms of a value for each type.
static inline double composition_sum(const Composition *composition, const double *by_type) {
    double sum = 0;
    for (int i = 0; i < composition->type_count; i++)
        sum += composition->types[i].count * by_type[composition->types[i].type];
    return sum;
}

// Starts as zero but for `arena`, which owns its memory, and `excluded`.
typedef struct {
    Arena *arena;
    const bool *excluded; // types that count as zero in the fit; may be NULL
    int64_t frames, atoms, unlabelled_frames, zero_weight_frames, empty_frames, cut_atoms;
    TypeSums types[MAX_TYPES];
    QrFactor totals;   // of [counts, 1, target]
    QrFactor per_atom; // of [counts, 0, target] / atoms
    // Consecutive frames of one composition become two rows.
    Composition composition;
    Moments targets;
} FitSums;

// The most that the arena takes. The two factors double as types are met, and leave their smaller
// copies behind.
static inline size_t fit_sums_bytes(int types) {
    return 3 * qr_factor_bytes(2 * types);
}

// `types` has one for each atom, or is negative for padding; `numbering` translates the others.
void composition_count(Composition *composition, const int32_t *types, int atoms,
                       const int32_t *numbering);

// Says that the next targets are of frames with this composition.
bool fit_sums_start(FitSums *sums, const Composition *composition, Error *error);

static inline void fit_sums_add(FitSums *sums, double target) {
    moments_add(&sums->targets, target);
}

// Call this before reading the sums.
bool fit_sums_flush(FitSums *sums, Error *error);
