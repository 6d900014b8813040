// A frame's charge and spin, from the keys that OMol, MACE and others give them.
#pragma once

#include "base/frames.h"

enum { CHARGE_SPIN_KEY_COUNT = 8 };

// The arrays to read, ending in NULL. They match in any case.
extern const char *const CHARGE_SPIN_KEYS[CHARGE_SPIN_KEY_COUNT + 1];

bool span_has_charge_or_spin(const Span *span);

// Writes the row of DeePMD-kit's charge_spin: the charge, and the multiplicity. As in MACE, a
// missing one is 0 or 1. Fails if the keys disagree, or are not whole numbers.
bool frame_charge_spin(const Span *span, int frame, double out[2], Error *error);
