// The energy, forces and virial of an extended XYZ frame.
#pragma once

#include "formats/data/xyz/xyz_decoding.h"

// Fills in `labels`. Needs the volume.
bool xyz_labels_take(XyzDecoding *decoding);

// Makes them arrays, in eV and Å. Needs the factors.
bool xyz_labels_add(XyzDecoding *decoding);

// Once all frames are decoded, warns of labels that were expected and never found.
void xyz_warn_of_missing_labels(const XyzFile *file);
