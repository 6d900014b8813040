// A descriptor turns the atoms of a pass into rows of features for the fitting net. Each kind
// has a struct that starts with a Descriptor, and an entry in registry.h.
#pragma once

#include "models/layers/environment.h"

typedef struct Descriptor Descriptor;

// It lives in the loader's pool.
struct Descriptor {
    int width;        // the columns that it writes
    int type_columns; // how many of the last columns are the atom's type vector
    // The column that holds each of DeePMD-kit's features; equal ones share a column. Both are
    // unset if the columns are DeePMD-kit's.
    int features;
    const int *feature_columns;
    // All blocks finish a stage before any starts the next, so a stage may read what the last one
    // wrote for other atoms.
    int stages;
    double atom_floats; // about what it keeps for each atom of dense matter; it sizes GPU passes
    bool takes_charge_spin;
    const double *default_charge_spin; // may be NULL

    // The neighbour list that DeePMD-kit builds for it.
    double cutoff;
    int slots;
    const int *type_slots; // NULL if the types share the slots, and so the fitting net

    // Returns the state of a pass, which lives in its pool. May be called by many threads at once.
    void *(*start_pass)(Descriptor *descriptor, Stream *stream, const Pass *pass);
    // Only the last stage is given `out`: a row for each atom of the block.
    void (*run_stage)(const Descriptor *descriptor, void *state, Stream *stream, AtomBlock *block,
                      int stage, Matrix out);
};

static inline int descriptor_features(const Descriptor *descriptor) {
    return descriptor->feature_columns ? descriptor->features : descriptor->width;
}

static inline int descriptor_feature_column(const Descriptor *descriptor, int feature) {
    return descriptor->feature_columns ? descriptor->feature_columns[feature] : feature;
}

// Makes the environment's neighbour list the descriptor's, and counts its graph in atom_floats.
static inline void descriptor_use_environment(Descriptor *descriptor,
                                              const Environment *environment) {
    descriptor->atom_floats += environment_degree(environment) * GRAPH_EDGE_FLOATS;
    descriptor->cutoff = environment->rule.cutoff;
    descriptor->slots = environment->rule.slots;
    descriptor->type_slots = environment->type_slots;
}
