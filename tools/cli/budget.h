// Sets the process up to stay under its cap on host memory.
#pragma once

#include "base/budget.h"

// Sets the limit, to `cap` or if that is 0 to most of the machine, and charges what the process
// holds. Call this before any thread starts.
bool host_budget_start(Budget *budget, size_t cap, Error *error);

// Charges what the process has come to hold since, outside the budget.
bool host_budget_update(Budget *budget, Error *error);
