// The neighbour list and the environment matrix of one descriptor block. For a neighbour j of atom
// i, at distance r in direction u, and with the switch sw(r) that falls from 1 to 0 at rcut:
//
//   s = sw(r) / r
//   R_ij = ((s, s u) - mean) / stddev        EDGE_RADIAL, and the three columns of EDGE_ANGULAR
//
// DeePMD-kit pads each atom's list to `sel` slots. Here a graph holds only the real neighbours, and
// where empty slots count, one more edge that stands for all of them. This module reads the
// settings into an EdgeRule; kernels/neighbors does the arithmetic.
#pragma once

#include "models/layers/descriptor_block.h"
#include "models/layers/pass.h"
#include "models/load/loader.h"

typedef struct {
    const DescriptorBlock *block;
    const bool *excluded_pairs; // exclude_types, in the scratch
    Exclusion exclusion;        // what becomes of those pairs
    double protection;          // env_protection, which is added to r where it divides
    bool own_search_radius; // drops neighbours beyond its cutoff, even if the model's list has them
    bool unnormalized;      // it has no tensors "mean" and "stddev", and R is not used
} EnvironmentSpec;

// Reads the settings that all blocks share from the descriptor's own section.
EnvironmentSpec environment_spec(const Scope *scope, const DescriptorBlock *block,
                                 Exclusion exclusion);

typedef struct Environment {
    struct Environment *next; // in the loader's list
    EdgeRule rule;
    int sel;               // in all, as the settings give it; sums are divided by it
    bool has_slots;        // otherwise the rule keeps every neighbour; see sel_only_normalizes
    const int *type_slots; // on the host
    bool own_search_radius;
    bool has_mean;                  // otherwise empty slots are all zeros
    double low_radial, high_radial; // bounds of EDGE_RADIAL
    double high_angular;            // and of the length of EDGE_ANGULAR
} Environment;

// Fills in `environment`, which must not move. The scope has the block's section and tensors.
void environment_load(Environment *environment, const Scope *scope, const EnvironmentSpec *spec);

// About the most neighbours that an atom of dense matter has.
double environment_degree(const Environment *environment);

// DeePMD-kit cuts every block's neighbours from the whole descriptor's list, which has this cutoff
// and so many slots. This does the same to all environments that were loaded.
void environments_confine(Loader *loader, double cutoff, int slots);

// The edges of the block's atoms. See graph_build.
static inline Graph environment_graph(const Environment *environment, Stream *stream,
                                      MemoryPool *pool, AtomBlock *block) {
    return graph_build(stream, pool, &block->pass->cells, &environment->rule, block->first_atom,
                       block->atoms, block->faulty_atoms,
                       block->pass->truncated + block->first_atom);
}
