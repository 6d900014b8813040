// Cells: nine numbers, with one vector after the other.
#pragma once

#include "base/frames.h"

enum { CELL_VACUUM = 101 }; // Å; more than the longest cutoff that a model or --rcut may have

double cell_volume(const double box[9]);

// False also if the volume is only what rounding leaves of vectors in one plane.
bool cell_has_volume(const double box[9]);

// Replaces each open vector by one at right angles to the others, so long that CELL_VACUUM lies
// between the atoms and their images. Periodic vectors that are zero or parallel leave it as it is.
void cell_add_vacuum(double box[9], const bool open[3], const Array *coordinates,
                     const int32_t *types);
