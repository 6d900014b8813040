// A survey of neighbours as a table for people, and as JSON.
#pragma once

#include "stats/neighbors/neighbor_stat.h"

#include <jansson.h>
#include <stdio.h>

// `order` lists the numbers of the spec's types.
void neighbor_stat_write_table(const NeighborStatSpec *spec, const NeighborStat *neighbor_stat,
                               const int *order, FILE *out);

// A new reference; NULL when memory runs out.
json_t *neighbor_stat_json(const NeighborStatSpec *spec, const NeighborStat *neighbor_stat,
                           const int *order);
