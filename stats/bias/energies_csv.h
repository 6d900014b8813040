// The file of --energies: a row for each frame. Errors are left in the stream.
#pragma once

#include "base/frames.h"

#include <stdio.h>

void energies_csv_write_header(FILE *out);

// A value that is NaN is left empty.
void energies_csv_write_row(FILE *out, const Span *span, int frame, int atoms, double label,
                            double prediction);
