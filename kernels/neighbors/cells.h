// Prepares frames for the neighbour search: wraps atoms into the cell, adds the periodic images
// within the search radius, and sorts all points into bins.
#pragma once

#include "kernels/stream.h"

typedef struct {
    int atoms;            // with padding
    const int32_t *types; // negative for padding
    const double *coordinates;
    const double *box;     // three lattice vectors, or NULL in open space
    const int32_t *number; // of each atom among the atoms of all the frames; unused for padding
} FrameGeometry;

// `atoms` is the number of real atoms. The result lives in `pool`, not the scratch. If the stream
// fails because of a frame, `*culprit` is set to it.
Cells cells_build(Stream *stream, MemoryPool *pool, const FrameGeometry *frames, int frame_count,
                  int atoms, double search_radius, int *culprit);
