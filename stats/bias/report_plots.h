// The report's pictures, as inline SVG and HTML.
#pragma once

#include "stats/bias/fit/result.h"

#include <stdio.h>

void plot_periodic_table(const Result *result, FILE *out);
void plot_histogram(const Histogram *histogram, int64_t frames, const char *title, FILE *out);
void plot_parity(const Findings *findings, FILE *out);
