// The files of this folder are compiled once for each instruction set. This header holds all that
// differs between them; the rest is written with the compiler's vector types.
#pragma once

#include "kernels/matrix.h"

#include <stdbool.h>
#include <string.h>

#if defined(__SSE2__)
#include <immintrin.h>
#endif

// LANES floats fill a vector. A tile of a matrix product has TILE_ROWS rows of TILE_VECTORS
// vectors, so that it fits in the registers.
enum { LANES = CPU_LANES, TILE_ROWS = 6, TILE_VECTORS = LANES == 16 ? 4 : 2 };

#define JOINED(name, suffix) name##_##suffix
#define SUFFIXED(name, suffix) JOINED(name, suffix)
#define VARIANT(name) SUFFIXED(name, CPU_VARIANT)

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 8")

typedef float Vector __attribute__((vector_size(4 * LANES)));
typedef int32_t Mask __attribute__((vector_size(4 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));
typedef float LooseVector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

INLINE Vector load(const float *from) {
    return *(const LooseVector *)from;
}

INLINE void store(float *to, Vector value) {
    *(LooseVector *)to = value;
}

INLINE Vector splat(float value) {
    return value - (Vector){0};
}

INLINE Mask lane_numbers(void) {
    static const int32_t NUMBERS[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (Mask)load((const float *)NUMBERS);
}

// All ones in the first `count` lanes; count may be more than LANES.
INLINE Mask first_lanes(int count) {
    return lane_numbers() < count;
}

INLINE Vector masked(Mask mask, Vector value) {
    return (Vector)(mask & (Mask)value);
}

INLINE Vector choose(Mask mask, Vector yes, Vector no) {
    return (Vector)((mask & (Mask)yes) | (~mask & (Mask)no));
}

// Loads the first `count` lanes, for a row whose neighbour another thread may be writing.
INLINE Vector load_some(const float *from, int count) {
    if (__builtin_expect(count >= LANES, 1))
        return load(from);
#if defined(__AVX512F__)
    return _mm512_maskz_loadu_ps((1U << count) - 1, from);
#elif defined(__AVX2__) && CPU_LANES == 8
    return _mm256_maskload_ps(from, (__m256i)first_lanes(count));
#else
    Vector value = {0};
    memcpy(&value, from, count * sizeof(float));
    return value;
#endif
}

// Stores the first `count` lanes, or all if count is more.
INLINE void store_some(float *to, Vector value, int count) {
#if defined(__AVX512F__)
    _mm512_mask_storeu_ps(to, count >= LANES ? 0xffff : (1U << count) - 1, value);
#else
    if (__builtin_expect(count >= LANES, 1)) {
        store(to, value);
        return;
    }
    // Masked stores are slow on AMD processors before Zen 4.
    float lanes[LANES];
    store(lanes, value);
    int done = 0;
    UNROLL
    for (int part = LANES / 2; part > 0; part /= 2)
        if (count & part) {
            memcpy(to + done, lanes + done, part * sizeof(float));
            done += part;
        }
#endif
}

// at_least and at_most pass on a NaN in `x`.
#if defined(__AVX512F__)
#define at_least(x, limit) ((Vector)_mm512_max_ps(limit, x))
#define at_most(x, limit) ((Vector)_mm512_min_ps(limit, x))
#define larger_signed(a, b) ((Mask)_mm512_max_epi32((__m512i)(a), (__m512i)(b)))
#define larger_unsigned(a, b) ((Bits)_mm512_max_epu32((__m512i)(a), (__m512i)(b)))
#elif defined(__AVX2__) && CPU_LANES == 8
#define at_least(x, limit) ((Vector)_mm256_max_ps(limit, x))
#define at_most(x, limit) ((Vector)_mm256_min_ps(limit, x))
#define larger_signed(a, b) ((Mask)_mm256_max_epi32((__m256i)(a), (__m256i)(b)))
#define larger_unsigned(a, b) ((Bits)_mm256_max_epu32((__m256i)(a), (__m256i)(b)))
#else
#define larger_signed(a, b) ((Mask)choose((a) > (b), (Vector)(a), (Vector)(b)))
#define larger_unsigned(a, b) ((Bits)choose((a) > (b), (Vector)(a), (Vector)(b)))

INLINE Vector at_least(Vector x, Vector limit) {
    return choose(x < limit, limit, x);
}

INLINE Vector at_most(Vector x, Vector limit) {
    return choose(x > limit, limit, x);
}
#endif

INLINE bool any_lane(Mask mask) {
#if defined(__AVX512F__)
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
#elif defined(__AVX2__) && CPU_LANES == 8
    return _mm256_movemask_ps((__m256)mask) != 0;
#else
    int32_t all = 0;
    for (int i = 0; i < LANES; i++)
        all |= mask[i];
    return all != 0;
#endif
}

typedef float Quad __attribute__((vector_size(16)));

INLINE void transpose_quads(Quad quads[4]) {
    const Quad a = quads[0], b = quads[1], c = quads[2], d = quads[3];
    const Quad ab_low = {a[0], b[0], a[1], b[1]}, ab_high = {a[2], b[2], a[3], b[3]};
    const Quad cd_low = {c[0], d[0], c[1], d[1]}, cd_high = {c[2], d[2], c[3], d[3]};
    quads[0] = (Quad){ab_low[0], ab_low[1], cd_low[0], cd_low[1]};
    quads[1] = (Quad){ab_low[2], ab_low[3], cd_low[2], cd_low[3]};
    quads[2] = (Quad){ab_high[0], ab_high[1], cd_high[0], cd_high[1]};
    quads[3] = (Quad){ab_high[2], ab_high[3], cd_high[2], cd_high[3]};
}

INLINE Quad combine(Quad a, Quad b, bool largest) {
#if defined(__SSE2__)
    return largest ? (Quad)_mm_max_ps(a, b) : a + b;
#else
    __typeof__(a > b) first = a > b;
    return largest ? (Quad)((first & (__typeof__(first))a) | (~first & (__typeof__(first))b))
                   : a + b;
#endif
}

// The sum or the largest of the lanes of each of four vectors, which share the shuffles.
INLINE Quad reduce_four(const Vector vectors[4], bool largest) {
    Quad quads[4];
    UNROLL
    for (int i = 0; i < 4; i++) {
        const Vector v = vectors[i];
        quads[i] = (Quad){v[0], v[1], v[2], v[3]};
        UNROLL
        for (int at = 4; at < LANES; at += 4)
            quads[i] = combine(quads[i], (Quad){v[at], v[at + 1], v[at + 2], v[at + 3]}, largest);
    }
    transpose_quads(quads);
    return combine(combine(quads[0], quads[2], largest), combine(quads[1], quads[3], largest),
                   largest);
}

#define four_sums(vectors) reduce_four(vectors, false)
#define four_maxima(vectors) reduce_four(vectors, true)

#define LOG2_E 1.44269504F
#define LN2_HIGH 0.693359375F // ln 2 in two parts; whole multiples of the first are exact
#define LN2_LOW (-2.12194440e-4F)
#define EXP_LIMIT 87.0F           // exp of this, or of its negative, is a normal number
#define ROUNDER (0x1.8p23F + 127) // adding it leaves a biased exponent in the lowest bits

// Splits exp(x) into *power * (1 + result), where *power is a power of two. The polynomial is a
// fit at Chebyshev nodes, within 1.4e-8 of the result.
INLINE Vector exp_parts(Vector x, Vector *power) {
    x = at_most(at_least(x, splat(-EXP_LIMIT)), splat(EXP_LIMIT));
    Vector rounded = x * LOG2_E + ROUNDER;
    Vector exponent = rounded - ROUNDER;
    Vector rest = x - exponent * LN2_HIGH - exponent * LN2_LOW;
    *power = (Vector)((Bits)rounded << 23);
    Vector sum = rest * 0.00139411213F + 0.00836676732F;
    sum = sum * rest + 0.0416663513F;
    sum = sum * rest + 0.166665405F;
    sum = sum * rest + 0.5F;
    return sum * (rest * rest) + rest;
}

// plus + exp(sign * x) for |x| <= EXP_LIMIT, in fewer steps: the rounding of 1 / ln 2 only shows
// where |x| is large, and a sigmoid or a softmax is then 0 or 1. The polynomial is within 1e-7 of
// 2^rest.
INLINE Vector plus_exp(float plus, float sign, Vector x) {
    Vector rounded = x * (sign * LOG2_E) + ROUNDER;
    Vector rest = x * (sign * LOG2_E) - (rounded - ROUNDER);
    Vector sum = rest * 0.00132646979F + 0.00967153426F;
    sum = sum * rest + 0.0555073401F;
    sum = sum * rest + 0.240222418F;
    sum = sum * rest + 0.693146977F;
    return (sum * rest + 1) * (Vector)((Bits)rounded << 23) + plus;
}

INLINE Vector vector_tanh(Vector x) {
    Vector power;
    Vector rest = exp_parts(x + x, &power);
    Vector less_one = power * rest + (power - 1); // exp(2x) - 1, accurate near 0
    return less_one / (less_one + 2);
}
