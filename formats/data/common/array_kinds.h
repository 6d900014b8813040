// What the names of DeePMD-kit's arrays say about their rows.
#pragma once

#include "base/frames.h"

// The names under which a frame keeps what DeePMD-kit must not train from: a partly periodic cell
// as it was given, and, after this prefix, a label of zero weight.
#define GIVEN_BOX "given_box"
#define GIVEN_PBC "given_pbc"
#define ZERO_WEIGHT "zero_weight_"

// Whether a row is known to hold the same number of values for each atom.
bool array_is_per_atom(const Array *array, int atoms);

// Whether it is a label that only the atoms of some types have. DeePMD-kit finds those atoms by
// type.raw, so such a label needs a standard system.
bool array_is_on_selected_atoms(const Array *array, int atoms);
