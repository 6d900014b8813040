// What one block of a descriptor sees of an atom's neighbours.
#pragma once

#include "models/descriptors/descriptor.h"

// Settings that all the blocks of a descriptor share.
typedef struct {
    const bool *excluded_pairs;
    double protection;
} Surroundings;

Surroundings surroundings_load(const Scope *scope);

// The names of a block's settings, and their defaults; NaN or 0 where there is none.
typedef struct {
    const char *cutoff_key, *smooth_key, *slots_key;
    double cutoff, smooth_from;
    int slots;
    bool slots_by_type;
    Exclusion exclusion; // of the descriptor's own excluded pairs
    bool own_reach;      // drops neighbours beyond its cutoff, even if the model's list has them
    int components;      // of the tensors "mean" and "stddev": 4, 1, or 0 to read neither
} EnvironmentSpec;

typedef struct Environment {
    struct Environment *next; // in the loader's list
    EdgeRule rule;
    const int *type_slots; // on the host
    bool own_reach;
    bool has_mean;                  // otherwise empty slots are all zeros
    double low_radial, high_radial; // bounds of EDGE_RADIAL
    double high_angular;            // and of the length of EDGE_ANGULAR
} Environment;

// Fills in `environment`, which must stay where it is.
void environment_load(Environment *environment, const Scope *scope, const EnvironmentSpec *spec,
                      const Surroundings *surroundings);

// About the most neighbours that an atom of dense matter has.
double environment_degree(const Environment *environment);

// Copies its cutoff and slots to the descriptor, and counts its graph.
void environment_describe(const Environment *environment, Descriptor *descriptor);

// DeePMD-kit cuts every block's neighbours from the whole descriptor's list; this does the same.
void environments_confine(Loader *loader, const Descriptor *whole);

static inline Graph environment_graph(const Environment *environment, Stream *stream,
                                      MemoryPool *pool, Block *block) {
    return graph_build(stream, pool, &block->pass->cells, &environment->rule, block->first_atom,
                       block->atoms, block->culprits, block->pass->cut + block->first_atom);
}
