// A tabulated pair potential, such as ZBL, that takes over from the network where atoms are close.
#pragma once

#include "models/layers/environment.h"

typedef struct {
    Environment environment;
    double start, step; // of the distances
    int pieces;
    const double *cubics;                    // four coefficients for each pair of types and piece
    const double *network_bias, *table_bias; // of each type, inside the blend
    double blend_from, blend_to, softness;
} PairTable;

// Reads use_srtab and its companions. NULL if there is no table, or on failure.
PairTable *pair_table_load(const Scope *scope, const Descriptor *descriptor);

// Blends the table into the energies, on the host, of the block's atoms.
void pair_table_blend(const PairTable *table, Stream *stream, Block *block, const int32_t *types,
                      double *energies);
