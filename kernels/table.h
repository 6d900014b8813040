// A vector function of one number, stored as polynomial pieces.
#pragma once

#include "kernels/portable.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

enum { TABLE_TERMS = 6, BUCKETS_PER_OCTAVE = 16 };

typedef struct {
    float end, middle, inverse_half_width;
} TableInterval;

typedef struct {
    float low, high; // arguments are clamped to this range
    int low_bucket;
    int stride;
    const int32_t *first_piece; // of each bucket
    const TableInterval *pieces;
    const float *coefficients; // for each piece, TABLE_TERMS rows, the highest power first
} Table;

// Buckets are even steps within each octave of |x| + 1, and negative for negative x.
PORTABLE int table_bucket(float x) {
    float shifted = fabsf(x) + 1;
    uint32_t bits = 0;
    memcpy(&bits, &shifted, sizeof bits);
    return (int)((bits - 0x3f800000U) / (0x800000U / BUCKETS_PER_OCTAVE)) ^ -(x < 0); // no branch
}

// Returns the coefficients for x, and sets `*t` to the polynomial's argument.
PORTABLE const float *table_find(const Table *table, float x, float *t) {
    if (!(x >= table->low && x <= table->high))
        x = x > table->high ? table->high : table->low;
    int piece = table->first_piece[table_bucket(x) - table->low_bucket];
    while (x > table->pieces[piece].end)
        piece++;
    *t = (x - table->pieces[piece].middle) * table->pieces[piece].inverse_half_width;
    return table->coefficients + (size_t)piece * TABLE_TERMS * table->stride;
}
