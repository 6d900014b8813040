// Least squares on some of the summaries, and how far the others may lie from it by chance. All
// energies are per atom.
#pragma once

#include "stats/bias/outliers/summaries.h"

#define LEAST_SPREAD 1e-5    // eV per atom, which the networks are exact to
#define SYSTEM_LIMIT 6.0     // in standard deviations
#define FALSE_ALARMS 1e-3    // the share of sound data sets that may have one
#define FULL_LEVERAGE 0.999  // above it, the fit follows a summary whatever its target
enum { AMPLE_FREEDOM = 24 }; // with fewer degrees of freedom, the systems are few

// The standard deviation of residuals, and how many of them make a fault.
typedef struct {
    double spread, limit;
} Tolerance;

typedef struct {
    const Summaries *summaries;
    NormalEquations equations;
    double *shift;   // for each column
    double *weights; // for each summary, as are the next four
    double *residuals;
    double *leverages;
    bool *kept;
    int *formula_numbers;
    uint64_t *formulas; // ascending
    bool *formula_kept;
    int formula_count;

    int kept_count, freedom;
    double squares; // of the kept residuals
    // Systems of one formula can agree far better than different formulas do. So a formula that no
    // kept summary has is tested by the number of formulas, not of summaries.
    Tolerance known, unknown;
} SubsetFit;

// It keeps nothing at first. Its memory belongs to the arena.
bool subset_fit_open(SubsetFit *fit, const Summaries *summaries, Arena *arena, Error *error);

// Sets the shift, and with it the residuals.
void subset_fit_move(SubsetFit *fit, const double *shift);

// Moves the shift to the fit with `weights`. What they leave undetermined stays as it is.
void subset_fit_weighted(SubsetFit *fit);

// Fits the kept summaries, and sets all that follows from them.
void subset_fit_kept(SubsetFit *fit);

bool subset_fit_keeps_formula(const SubsetFit *fit, const Summary *summary);

// For a summary that is not in the fit.
Tolerance subset_fit_tolerance(const SubsetFit *fit, const Summary *summary, double leverage);

// What it takes to describe the residuals, in nats: the kept ones by their spread, and the others
// by which they are and by their own sizes. Of two subsets, the cheaper explains the data better.
double subset_fit_cost(const SubsetFit *fit);

// The standard deviation of a system of that size, if that of a typical one is `spread`.
double sized_spread(const Summaries *summaries, double spread, int atoms);

// How much more a small frame's energy per atom varies than that of a typical one.
double size_allowance(const Summaries *summaries, int atoms);

// The studentised residual that `left_out` of `count` normal values all pass with at most that
// chance, when the others are chosen to fit best and have that many degrees of freedom.
double chance_limit(double count, double left_out, double freedom, double chance);

// Whether a label is zero, or would be about right in another unit, with the other sign or if it
// were not divided by the atoms.
bool is_known_mistake(double label, double residual, int atoms);
