// Medians and other quantiles, in linear time.
#pragma once

#include <stdint.h>

typedef struct {
    double value, weight;
} Weighted;

// The least value with which the weights add up to `weight`, or else the greatest. It reorders the
// items, of which there must be some.
double weighted_quantile(Weighted *items, int count, double weight);

// For items of weight 1. Of two middle values it is the lower, since their mean could lie between
// sound frames and faults.
double median(Weighted *items, int count);

// A number in [0, 1) that looks random, and depends only on `index`.
double uniform_at(uint64_t index);

// The standard deviation of a normal distribution, over its median absolute deviation.
#define MAD_TO_SIGMA 1.4826

enum { RESERVOIR_SIZE = 1024 };

// A random sample of any number of values. Set `seen` to 0 to empty it.
typedef struct {
    int64_t seen;
    Weighted items[RESERVOIR_SIZE];
} Reservoir;

void reservoir_add(Reservoir *reservoir, double value);

static inline int reservoir_count(const Reservoir *reservoir) {
    return reservoir->seen < RESERVOIR_SIZE ? (int)reservoir->seen : RESERVOIR_SIZE;
}

// Returns the median, and replaces the values by their distances from it. `*spread` is the standard
// deviation of a normal distribution with that median distance.
double reservoir_centre(Reservoir *reservoir, double *spread);
