// What this process may use of the machine, and what it has used.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

// The cores that its affinity mask and its control group's quota allow.
int machine_cores(void);

// Physical memory, or its control group's limit if that is lower.
size_t machine_memory(void);

// Raises the limit on open files to `count`, as far as the process may.
void machine_allow_open_files(int count);

size_t machine_resident_bytes(void);
size_t machine_peak_bytes(void);

// From a clock that never goes back.
double machine_seconds(void);

// Resolves a path relative to the running program's folder. False if nothing is there.
bool machine_beside_program(const char *relative, char out[PATH_MAX]);
