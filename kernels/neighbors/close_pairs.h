// Finds the closest two atoms of each frame, on the CPU.
#pragma once

#include "base/frames.h"

// One pair for each frame of a loaded span, periodic images included. Its distance is infinite
// where no atoms are closer than `distance`. In the arena; NULL on failure.
const AtomPair *close_pairs_find(const Span *span, double distance, Arena *arena, Error *error);
