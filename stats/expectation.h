// What the robust fit expects of a composition, and how far sound data may lie from that. All
// energies are per atom.
#pragma once

#include "stats/subset_fit.h"

#define FRAME_LIMIT 8.0 // in spreads

// A second population, such as another phase, stands apart statistically without being faulty. It
// must have this share of the systems, or of a system's frames.
#define POPULATION_SHARE 0.1

// How far sound populations can lie from each other.
typedef struct {
    double phase; // among systems of like size and elements
    double kind;  // between molecules and a bulk
} Variety;

typedef enum {
    COLUMN_USUAL,
    COLUMN_VARIED,   // most of its systems lie outside the fit, but not far
    COLUMN_DISPUTED, // its systems disagree grossly, so that the fit only follows a few of them
} ColumnState;

enum { SIZE_BINS = 4 * 25 }; // four for each doubling of the atoms

typedef struct {
    const SubsetFit *fit;
    Mode mode;
    Variety variety;
    double frame_spread; // about the median of their system
    double spread;       // of frames about the fit
    double frame_limit;  // in spreads
    double population;   // the residual that a second population stays within; 0 without one
    double *unchecked;   // directions of the shift, each of which one summary alone fixes
    int unchecked_count;
    ColumnState *columns;
    double size_balance[SIZE_BINS]; // the votes of summaries that are left out, less those kept
    Summary scratch;
} Expectations;

typedef struct {
    int atoms;
    double target;
    Tolerance tolerance; // for a system's median
    double below, above; // the residuals that a sound population may have
    bool determined;     // whether the fit has a value for it at all
    bool checked;        // whether it rests on enough systems to tell a fault
    bool disputed;
} Expectation;

// They live in the arena, and refer to the fit.
bool expectations_open(Expectations *expectations, const SubsetFit *fit, Mode mode, Arena *arena,
                       Error *error);

Expectation expectation_of(Expectations *expectations, const Composition *composition);
