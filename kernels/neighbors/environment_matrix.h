// The switch functions, and one row of DeePMD-kit's environment matrix, in float64.
#pragma once

#include "kernels/portable.h"

#include <math.h>

// Falls from 1 at `smooth_from` (rcut_smth) to 0 at `cutoff` (rcut), with two continuous
// derivatives: 1 - 10 u^3 + 15 u^4 - 6 u^5, where u goes from 0 to 1 between them.
PORTABLE double polynomial_switch(double distance, double smooth_from, double cutoff) {
    double inside = distance < cutoff ? distance : cutoff;
    double u = (inside - smooth_from) / (cutoff - smooth_from);
    u = u > 0 ? u : 0;
    return u * u * u * (u * (-6 * u + 15) - 10) + 1;
}

// DPA-3's use_exp_switch: exp(-exp(C (r - smooth_from) / smooth_from)). DeePMD-kit fixes C at 20,
// for which the switch is 1 - 2e-9 at r = 0, 1/e at smooth_from, and 2e-24 at 1.2 smooth_from.
PORTABLE double exponential_switch(double distance, double smooth_from, double cutoff) {
    const double steepness = 20;
    double inside = distance < cutoff ? distance : cutoff;
    return exp(-exp(steepness / smooth_from * (inside - smooth_from)));
}

// A neighbour at (x, y, z) has the row (radial, angular x, angular y, angular z), before the mean
// and the standard deviation are applied.
typedef struct {
    double inverse; // 1 / (r + protection)
    double radial;  // switch / (r + protection), the papers' s(r)
    double angular; // switch / (r + protection)^2
} EnvironmentRow;

// `protection` is DeePMD-kit's env_protection.
PORTABLE EnvironmentRow environment_row(double distance, double switch_value, double protection) {
    EnvironmentRow row;
    row.inverse = 1 / (distance + protection);
    row.radial = switch_value * row.inverse;
    row.angular = row.radial * row.inverse;
    return row;
}
