// The output of --plan.
#pragma once

#include "stats/engine/plan.h"

#include <jansson.h>
#include <stdio.h>

void plan_write_table(const Plan *plan, FILE *out);

// A new reference; NULL when memory runs out.
json_t *plan_json(const Plan *plan);
