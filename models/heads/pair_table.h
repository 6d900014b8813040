// A tabulated pair potential u, such as ZBL, that takes over from the network at short range.
//
// H. Wang, X. Guo, L. Zhang, H. Wang and J. Xue, "Deep learning inter-atomic potential model for
// accurate irradiation damage simulations", Appl. Phys. Lett. 114, 244101 (2019).
//
//   nearest_i = sum over j of r_ij exp(-r_ij / smin_alpha) / sum over j of exp(-r_ij / smin_alpha)
//   share_i = a switch of nearest_i, from 1 at sw_rmin to 0 at sw_rmax
//   E_i = (1 - share_i) (the network's E_i) + share_i sum over j of u(r_ij) / 2
//
// Each of the two parts has a bias for each type. All but the distances is computed on the host.
#pragma once

#include "models/descriptors/descriptor.h"

typedef struct {
    Environment environment;
    double start, step; // of the distances
    int pieces;
    const double *cubics;                    // four coefficients for each pair of types and piece
    const double *network_bias, *table_bias; // of each type, inside the blend
    double sw_rmin, sw_rmax, smin_alpha;
} PairTable;

// Reads use_srtab and its companions. NULL if there is no table, or on failure.
PairTable *pair_table_load(const Scope *scope, const Descriptor *descriptor);

// Blends the table into the energies, on the host, of the block's atoms.
void pair_table_blend(const PairTable *table, Stream *stream, AtomBlock *block,
                      const int32_t *types, double *energies);
