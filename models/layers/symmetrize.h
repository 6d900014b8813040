// The "symmetrization" of DPA-2 and DPA-3, which makes features that do not turn with the frame.
#pragma once

#include "kernels/stream.h"

// A row of `moments` is a matrix M with a row for each of x, y and z. The same row of `out` becomes
// the first `axes` rows of M'M / 3.
static inline void symmetrize(Stream *stream, Matrix moments, int axes, Matrix out) {
    run_gram(stream,
             &(Gram){.in = moments, .moments = 3, .axes = axes, .scale = 1.0F / 3, .out = out});
}
