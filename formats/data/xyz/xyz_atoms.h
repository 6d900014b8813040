// The lines of an extended XYZ frame that hold its atoms.
#pragma once

#include "formats/data/common/frame_runs.h"
#include "formats/data/xyz/xyz_header.h"

typedef struct {
    const XyzField *species;   // the column that gives the types
    const XyzField *overruled; // one that would, but for `species`; may be NULL

    // Results, in the arena.
    Names spellings;     // of the species; the frame's types are positions among them
    Names other_names;   // in the overruled column
    bool has_more_words; // than Properties has columns
} XyzAtoms;

// Reads `frame->atoms` lines: the species into the frame's types, and each column into its `out`.
// That has room for float64 values, int64 for kind I, and bool for kind L.
bool xyz_atoms_read(char *const *lines, const XyzHeader *header, Arena *arena, XyzAtoms *atoms,
                    DecodedFrame *frame, Error *error);
