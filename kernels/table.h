// A vector function of one number, stored as polynomial pieces. It replaces an embedding net, as
// `dp compress` does, but with pieces of any length. tabulate.h builds it.
#pragma once

#include "kernels/portable.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

enum {
    TABLE_TERMS = 6,         // the polynomials are of the fifth degree
    BUCKETS_PER_OCTAVE = 16, // a bucket says where the search for a piece starts
};

// The arguments of one piece. Its polynomial takes (x - middle) * inverse_half_width, from -1 to 1.
typedef struct {
    float end, middle, inverse_half_width;
} TableInterval;

typedef struct {
    float low, high;            // arguments are clamped to this range
    int low_bucket;             // the bucket that first_piece starts with
    int stride;                 // of the rows of coefficients; see table_stride
    const int32_t *first_piece; // of each bucket
    const TableInterval *pieces;
    const float *coefficients; // for each piece, TABLE_TERMS rows, the highest power first
} Table;

// Rows of coefficients are padded with zeros to whole AVX2 vectors.
PORTABLE int table_stride(int width) {
    return (width + 7) / 8 * 8;
}

// Buckets are even steps within each octave of |x| + 1, and negative for negative x.
PORTABLE int table_bucket(float x) {
    const uint32_t bits_of_one = 0x3f800000U, octave = 1U << 23; // as float32 is laid out
    float shifted = fabsf(x) + 1;
    uint32_t bits = 0;
    memcpy(&bits, &shifted, sizeof bits);
    return (int)((bits - bits_of_one) / (octave / BUCKETS_PER_OCTAVE)) ^ -(x < 0); // no branch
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
