// A result as one HTML page, with no script and no use of the network.
#pragma once

#include "stats/bias/fit/result.h"

#include <jansson.h>
#include <stdio.h>

// The result must have findings with plots. `run` is an object of what made it, and `warnings` a
// list of texts.
void report_write(const Result *result, const json_t *run, const json_t *warnings, FILE *out);
