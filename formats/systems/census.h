// Adds up the sizes of all coord.npy files in the background, so that progress has a total.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct Census Census;

// Counts the inputs for which `is_folder` is set. NULL on failure. The arrays must outlive it.
Census *census_start(const char *const *inputs, const bool *is_folder, int count);

// The bytes, or -1 if the count has not ended or met an error.
int64_t census_result(Census *census);

// Accepts NULL.
void census_stop(Census *census);
