// The units of work of a forward pass: the frames that go through the network together, and the
// blocks that their atoms are cut into.
#pragma once

#include "kernels/neighbors/graph.h"
#include "models/layers/data_size.h"

// The charges and spins that DeePMD-kit has embeddings for.
enum { LOWEST_CHARGE = -100, CHARGES = 200, SPINS = 100 };

// Atoms are numbered across the frames, without padding.
typedef struct {
    MemoryPool *pool; // lives as long as the pass
    Cells cells;
    int atoms, frames, blocks;
    DataSize data_size;
    const int *present; // the types that occur
    int present_count;
    bool leads_with_padding; // the first atom of some frame is padding
    bool *truncated; // on the host, for each atom: whether it has more neighbours than slots
    const double *charge_spin; // two for each frame, on the host; NULL unless the model takes them
} Pass;

// Consecutive atoms of a pass. Any thread may take a block through a stage.
typedef struct {
    const Pass *pass;
    int number, first_atom, atoms;
    int faulty_atoms[2]; // after a failure: two atoms that are too close, one at fault, or -1
} AtomBlock;

// The rows of a matrix of the whole pass that belong to a block.
static inline Matrix block_rows(const AtomBlock *block, Matrix matrix) {
    return matrix_rows(matrix, block->first_atom, block->atoms);
}

// For each atom of the block, its type's row.
static inline IndexedRows block_types(const AtomBlock *block, Matrix by_type) {
    return rows_indexed(by_type, block->pass->cells.atom_type + block->first_atom, 0);
}
