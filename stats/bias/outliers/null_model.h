// The model of data without faults: what the robust fit expects of a composition, and how far sound
// data may lie from that. All energies are per atom.
#pragma once

#include "stats/bias/outliers/subset_fit.h"

#define FRAME_LIMIT 8.0 // in spreads

// A second population, such as another phase, stands apart statistically without being faulty. It
// must have this share of the systems, or of a system's frames.
#define POPULATION_SHARE 0.1

// How far sound populations can lie from each other.
typedef struct {
    double polymorph; // for a single system
    double phase;     // for a population
    double half;      // for one that is about as large as the rest
    double kind;      // between free atoms and a bulk
} PopulationGaps;

typedef enum {
    COLUMN_USUAL,
    COLUMN_VARIED,   // most of its systems lie outside the fit, but not far
    COLUMN_DISPUTED, // its systems disagree grossly, so that the fit only follows a few of them
} ColumnState;

// Each kind is bound more strongly than the one before. Molecules are often put in a cell, so the
// smallest systems are a kind whether they have one or not.
typedef enum { KIND_FEW_ATOMS, KIND_OPEN, KIND_PERIODIC, KINDS } SystemKind;

typedef struct {
    double low, high;
} Range;

static inline bool range_holds(Range range, double value) {
    return value >= range.low && value <= range.high;
}

typedef struct {
    const SubsetFit *fit;
    Mode mode;
    PopulationGaps gaps;
    double frame_spread; // about the median of their system
    double spread;       // of frames about the fit
    double frame_limit;  // in spreads
    double population;   // the residual that a second population stays within; 0 without one
    double *unchecked;   // directions of the shift, each of which one summary alone fixes
    int unchecked_count;
    ColumnState *columns;
    SystemKind usual_kind;
    double kind_balance[KINDS]; // the weights of summaries that are left out, less those kept
    Range offsets[2]; // residuals, below and above the fit, that many systems share for no reason
    Summary scratch;
} NullModel;

// For one composition: its fitted value, and the residuals that it may have.
typedef struct {
    int atoms;
    double target;
    Tolerance tolerance; // for a system's median
    double population;   // the size of residual that another phase, or its own elements, explain
    Range kind;          // and the residuals that its kind does
    double polymorph;    // the size that a whole system may have, beside others of its formula
    double clear;        // the residual up to which the system is known to be sound
    double suspect;      // and from which it would stand apart, if there were more systems
    bool determined;     // whether the fit has a value for it at all
    bool checked;        // whether it rests on enough systems to tell a fault
    bool disputed;
} InlierBounds;

// It lives in the arena, and refers to the fit.
bool null_model_open(NullModel *null_model, const SubsetFit *fit, Mode mode, Arena *arena,
                     Error *error);

InlierBounds null_model_bounds(NullModel *null_model, const Composition *composition,
                               bool periodic);

// Whether a sound population may have the residual.
bool null_model_allows(const NullModel *null_model, const InlierBounds *bounds, double residual);
