// Builds a table (table.h) of a function, halving each piece until it is accurate.
#pragma once

#include "kernels/stream.h"

// Between its nodes, a piece is checked to be this close, relative to 1 + |value|.
#define TABLE_TOLERANCE 5e-8

typedef struct {
    void (*evaluate)(void *context, double x, double *out); // writes `width` values
    void *context;
    int width;
    double low, high; // the table covers at least this range
    double scale;     // multiplies the values in the table
} TableFunction;

// The table's arrays live in `pool`, which must not be the scratch. The stream fails if the range
// is too wide or the function too rough.
Table tabulate(Stream *stream, MemoryPool *pool, const TableFunction *function);
