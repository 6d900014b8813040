// Neighbour statistics as a table for people, and as JSON.
#pragma once

#include "stats/neighbors/neighbor_stat.h"

#include <jansson.h>
#include <stdio.h>

typedef struct {
    const NeighborStat *stat;
    const Cutoff *cutoffs;
    const Names *types;
    const int *order; // of the types' numbers
} NeighborReport;

void neighbor_stat_write_table(const NeighborReport *report, FILE *out);

// A new reference; NULL when memory runs out.
json_t *neighbor_stat_json(const NeighborReport *report);
