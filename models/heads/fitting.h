// The fitting net, which turns an atom's features and parameters into its energy.
#pragma once

#include "models/descriptors/descriptor.h"
#include "models/layers/layers.h"

typedef struct {
    Net net;          // its last layer has no bias
    bool less_vacuum; // the net's value for features of zero is subtracted
    double last_bias;
} FittingNet;

typedef struct {
    int vacuum_columns; // the features that are zero in a vacuum
    int frame_parameters, atom_parameters;
    HostMatrix mean, inverse_spread;        // of the frame's parameters, then the atom's
    const double *default_frame_parameters; // may be NULL
    HostMatrix case_vector;
    bool by_type; // each type has its own net
    FittingNet *nets;
    const double *type_bias;
} Fitting;

// The result lives in the loader's store.
Fitting fitting_load(const Scope *scope, const Descriptor *descriptor);

// How many columns follow the features.
static inline int fitting_extras(const Fitting *fitting) {
    return fitting->frame_parameters + fitting->atom_parameters + fitting->case_vector.columns;
}

// Writes one atom's extra columns.
void fitting_write_extras(const Fitting *fitting, const double *frame_parameters,
                          const double *atom_parameters, double *out);

// Sets the energies, on the host, of atoms whose `types` are on the host too. If the nets are by
// type, the atoms must be of one type. Overwrites `inputs`.
void fitting_run(const Fitting *fitting, Stream *stream, Matrix inputs, const int32_t *types,
                 double *energies);
