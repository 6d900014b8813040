// A bounded sample of the data, for the robust fit. All energies are per atom.
#pragma once

#include "stats/bias/fit/fit.h"
#include "stats/bias/outliers/normal_equations.h"
#include "stats/bias/outliers/target_file.h"

// Of consecutive frames of one system and one composition: most often a whole system.
typedef struct {
    DesignRow shares;
    uint64_t formula;     // the same for the same shares
    int atoms, frames;    // the frames that the medians are of
    double target, label; // medians; the target is less the pinned types' part
    double spread;        // of the targets
    double weight;        // in the fit; those of a system add up to 1
    bool periodic;
} Summary;

typedef struct {
    Summary *items;
    int count, systems, typical_atoms;
    double large; // a residual that the scatter of sound systems seldom reaches
    int columns, column_of[MAX_TYPES]; // for each type that has atoms
    // Presets and excluded types are fitted like any other, since a bias that does not suit the
    // data is no fault of the data. Only types of too few systems are pinned; the others have NaN.
    double pinned[MAX_TYPES];
} Summaries;

// The sample lives in the arena, and depends only on what the file holds.
bool summaries_draw(Summaries *summaries, const FitSpec *fit, const Result *result,
                    TargetFile *file, Arena *arena, Error *error);

// Sets the shares, the formula and the atoms; the terms must have room for all columns. Returns the
// pinned types' part of the target.
double summaries_describe(const Summaries *summaries, const Composition *composition, Summary *out);

// The most memory that drawing takes.
size_t summaries_bytes(int types);
