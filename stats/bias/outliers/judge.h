// Decides which systems and frames stand apart, one system at a time. Residuals are per atom, from
// the robust fit.
#pragma once

#include "stats/bias/outliers/expectation.h"
#include "stats/bias/outliers/median.h"

typedef enum {
    VERDICT_USUAL,
    VERDICT_UNCHECKED, // too few other systems hold its types to clear it
    VERDICT_VARIED,    // it is far from the fit, but as a sound population can be
    VERDICT_APART,
} Verdict;

typedef struct {
    int64_t frames;
    double mean, centre; // of the residuals; the centre is their median
    double noise;        // the standard deviation of that median
    double frame_limit;  // how far frames may lie from the centre, if they have the typical size
    double population;   // the same, for a second population of its frames; 0 without one
    bool mixed;          // whether the composition varies
    bool far;            // whether its centre stands apart
    bool whole;          // and no frame is sound
} JudgedSystem;

typedef struct {
    FrameTarget spilled;
    bool changed;    // as target_file_next_frame sets it
    double residual; // where the fit has no value: from the centre, or 0 in a mixed system
    Verdict verdict;
} JudgedFrame;

typedef struct {
    TargetFile *target_file;
    Expectations *expectations;
    Expectation expected; // of the frame that was read last
    JudgedSystem system;
    Reservoir residuals;
} Judge;

// Moves the spill on, and sets judge->system. False at the end.
bool judge_next_system(Judge *judge);

// False at the system's end.
bool judge_next_frame(Judge *judge, JudgedFrame *frame);
