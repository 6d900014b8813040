// A descriptor turns the atoms of a pass into rows of features for the fitting net.
#pragma once

#include "kernels/neighbors/graph.h"
#include "models/layers/data_size.h"
#include "models/load/loader.h"

enum { LOWEST_CHARGE = -100, CHARGES = 200, SPINS = 100 };

// Frames that go through the network together. Atoms are numbered across them, without padding.
typedef struct {
    MemoryPool *pool; // lives as long as the pass
    Cells cells;
    int atoms, frames, blocks;
    DataSize data_size;
    const int *present; // the types that occur
    int present_count;
    bool leads_with_padding; // in some frame
    bool *cut; // on the host, for each atom: whether it has more neighbours than slots
    const double *charge_spin; // two for each frame, on the host; NULL unless the model takes them
} Pass;

// Consecutive atoms of a pass. Any thread may take a block through a stage.
typedef struct {
    const Pass *pass;
    int number, first_atom, atoms;
    int culprits[2]; // after a failure: two atoms that touch, one that is at fault, or -1
} Block;

typedef struct Descriptor Descriptor;

struct Descriptor {
    int width;
    int type_columns; // how many of the last columns are the atom's type vector
    // The column that holds each of DeePMD-kit's features; equal ones share a column. Both are
    // unset if the columns are DeePMD-kit's.
    int features;
    const int *places;
    // All blocks finish a stage before any starts the next, so a stage may read what the last one
    // wrote for other atoms.
    int stages;
    double atom_floats; // about what it keeps for each atom of dense matter
    bool takes_charge_spin;
    const double *default_charge_spin; // may be NULL

    // The neighbour list that DeePMD-kit builds for it.
    double cutoff;
    int slots;
    const int *type_slots; // NULL if the types share the slots, and so the fitting net

    // Returns the state of a pass, which lives in its store. May be called by many threads at once.
    void *(*begin)(Descriptor *descriptor, Stream *stream, const Pass *pass);
    // Only the last stage is given `out`: a row for each atom of the block.
    void (*run)(const Descriptor *descriptor, void *state, Stream *stream, Block *block, int stage,
                Matrix out);
};

static inline int descriptor_features(const Descriptor *descriptor) {
    return descriptor->places ? descriptor->features : descriptor->width;
}

static inline int descriptor_place(const Descriptor *descriptor, int feature) {
    return descriptor->places ? descriptor->places[feature] : feature;
}

// Descriptors live in the loader's store. These return NULL on failure.
Descriptor *descriptor_load(const Scope *scope);

// The columns of several descriptors, side by side. Parts are NULL only after a failure.
Descriptor *descriptors_joined(const Scope *scope, Descriptor *const *parts, int count);

// Each reads its own settings.
Descriptor *se_e2_a_load(const Scope *scope);
Descriptor *se_e2_r_load(const Scope *scope);
Descriptor *se_e3_load(const Scope *scope);
Descriptor *se_e3_tebd_load(const Scope *scope);
Descriptor *dpa1_load(const Scope *scope);
Descriptor *dpa1_v2_load(const Scope *scope);
Descriptor *dpa2_load(const Scope *scope);
Descriptor *dpa3_load(const Scope *scope);

// The rows of a matrix of the whole pass that belong to a block.
static inline Matrix block_rows(const Block *block, Matrix matrix) {
    return matrix_rows(matrix, block->first_atom, block->atoms);
}

// For each atom of the block, its type's row.
static inline IndexedRows block_types(const Block *block, Matrix by_type) {
    return rows_indexed(by_type, block->pass->cells.atom_type + block->first_atom, 0);
}
