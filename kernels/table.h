// A vector function of one number, stored as polynomial pieces.
#pragma once

#include "kernels/portable.h"

#include <stdint.h>
#include <string.h>

enum { TABLE_TERMS = 6, BUCKETS_PER_OCTAVE = 16 };

typedef struct {
    float end, middle, inverse_half_width;
} Piece;

typedef struct {
    float low, high; // arguments are clamped to this range
    int low_bucket;
    int stride;
    const int32_t *first_piece; // of each bucket
    const Piece *pieces;
    const float *coefficients; // for each piece, TABLE_TERMS rows, the highest power first
} Table;

// Buckets are even steps within each octave of |x| + 1, and negative for negative x.
PORTABLE int table_bucket(float x) {
    float shifted = (x < 0 ? -x : x) + 1;
    int32_t bits = 0;
    memcpy(&bits, &shifted, sizeof bits);
    int bucket = (bits - 0x3f800000) / (0x800000 / BUCKETS_PER_OCTAVE);
    return x < 0 ? -1 - bucket : bucket;
}

// Returns the coefficients for x, and sets `*t` to the polynomial's argument.
PORTABLE const float *table_find(const Table *table, float x, float *t) {
    x = x > table->low ? x : table->low;
    x = x < table->high ? x : table->high;
    int piece = table->first_piece[table_bucket(x) - table->low_bucket];
    while (x > table->pieces[piece].end)
        piece++;
    *t = (x - table->pieces[piece].middle) * table->pieces[piece].inverse_half_width;
    return table->coefficients + (size_t)piece * TABLE_TERMS * table->stride;
}
