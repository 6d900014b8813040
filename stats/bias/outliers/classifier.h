// Decides which systems and frames are outliers, one system at a time. Residuals are per atom, from
// the robust fit.
#pragma once

#include "stats/bias/outliers/median.h"
#include "stats/bias/outliers/null_model.h"

typedef enum {
    CLASS_INLIER,
    CLASS_UNCHECKED,        // too few other systems hold its types to clear it
    CLASS_OTHER_POPULATION, // it is far from the fit, but as a sound population can be
    CLASS_OUTLIER,
} ResidualClass;

typedef struct {
    int64_t frames;
    double mean, centre; // of the residuals; the centre is their median
    double noise;        // the standard deviation of that median
    double frame_limit;  // how far frames may lie from the centre, if they have the typical size
    double population;   // the same, for a second population of its frames; 0 without one
    bool mixed;          // whether the composition varies
    bool far;            // whether its centre stands apart
    bool whole;          // and no frame is sound
} ClassifiedSystem;

typedef struct {
    FrameTarget stored;
    bool changed;    // as target_file_next_frame sets it
    double residual; // where the fit has no value: from the centre, or 0 in a mixed system
    ResidualClass category;
} ClassifiedFrame;

typedef struct {
    TargetFile *file;
    NullModel *null_model;
    InlierBounds bounds; // of the frame that was read last
    ClassifiedSystem system;
    Reservoir residuals;
} Classifier;

// Moves the file on, and sets classifier->system. False at the end.
bool classifier_next_system(Classifier *classifier);

// False at the system's end.
bool classifier_next_frame(Classifier *classifier, ClassifiedFrame *frame);
