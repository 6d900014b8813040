// The lines of an extended XYZ frame that hold its atoms.
#pragma once

#include "formats/frames/frame_runs.h"
#include "formats/frames/xyz_header.h"

// Reads `frame->atoms` lines: the `species` column into the frame's types, and each other column
// into its `out`. That has room for float64 values, int64 for kind I, and bool for kind L.
bool xyz_atoms_read(char *const *lines, const XyzHeader *header, const XyzField *species,
                    Arena *arena, Frame *frame, Error *error);
