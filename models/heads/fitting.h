// The fitting net, which turns an atom's features D into its energy. It is the same for all
// descriptors; descriptors/se_descriptors.c has the reference.
//
//   x = [D, (fparam - mean) / std, (aparam - mean) / std, case_vector]
//   E = net(x) + type_bias[type]
//
// The net is a stack of layers (layers/layers.h) and then a linear one with one output. With
// atom_ener, net(x in a vacuum, where D = 0) is subtracted. The model's out_bias is added later.
//
// The rows of the first layer are reordered on loading to suit the descriptor's columns. The biases
// are large beside the rest, so they are added on the host, in float64.
#pragma once

#include "models/descriptors/descriptor.h"
#include "models/layers/layers.h"

typedef struct {
    Net net;               // its last layer has no bias
    bool subtracts_vacuum; // the net's value for features of zero is subtracted
    double last_bias;
} FittingNet;

typedef struct {
    int vacuum_columns;                     // the features that are zero in a vacuum
    int frame_parameters, atom_parameters;  // numb_fparam and numb_aparam
    HostMatrix mean, inverse_std;           // of the frame's parameters, then the atom's
    const double *default_frame_parameters; // may be NULL
    HostMatrix case_vector; // case_embd, which tells the branches of a shared net apart
    bool by_type;           // each type has its own net
    FittingNet *nets;
    const double *type_bias; // bias_atom_e
} Fitting;

// The result lives in the loader's pool.
Fitting fitting_load(const Scope *scope, const Descriptor *descriptor);

// How many "extra" columns follow D in x.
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
