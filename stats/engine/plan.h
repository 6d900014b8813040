// How much memory a job needs, as --plan gives it. A job is a series of steps, each a reading of
// the data or some work between readings, and needs what the largest step does.
#pragma once

#include "stats/engine/networks/pass_memory.h"
#include "stats/engine/workspace.h"

// Starts as zero.
typedef struct {
    Footprint least;    // the lowest caps that the job runs under, at any number of threads
    Footprint expected; // what it takes under the caps that it has
    int threads;
    size_t kept_bytes; // of earlier steps' results, which a real run would hold; commands add to it
} Plan;

// What a dry run of one reading has shown. The budget knows what the reader took.
typedef struct {
    int threads;
    size_t process_bytes; // its peak so far
    NetworkMemory networks;
    WorkspaceUse workspaces;
    size_t sums_bytes; // that adding up the frames would have taken
} DryRun;

void plan_add_reading(Plan *plan, const Budget *budget, const DryRun *run);

// For a step that takes so many bytes besides what the budget holds now.
void plan_add_step(Plan *plan, const Budget *budget, size_t bytes);

// Call this last.
void plan_finish(Plan *plan, const Budget *budget);
