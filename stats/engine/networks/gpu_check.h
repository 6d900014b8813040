// The GPU's self-check: the first frames also run on the CPU, and the two must agree.
#pragma once

#include "stats/engine/networks/loaded_network.h"

#include <stdatomic.h>

enum { GPU_CHECK_ATOMS = 400 }; // frames are checked until they have so many

// Zero is closed, and checks nothing.
typedef struct {
    Backend cpu;
    LoadedNetwork on_cpu;
    atomic_bool is_due;
    int count;                        // of the checked frames
    double energies[GPU_CHECK_ATOMS]; // theirs, on the CPU
} GpuCheck;

// Loads the network on the CPU. The check must not move afterwards. Close it even if this fails.
bool gpu_check_open(GpuCheck *check, const Model *model, Budget *budget, Error *error);
void gpu_check_close(GpuCheck *check);

// True for one caller only, who then puts its pass between the next two calls.
static inline bool gpu_check_claim(GpuCheck *check) {
    return atomic_exchange(&check->is_due, false);
}

// Runs the first of the frames on the CPU, and frees that network. It goes first, so that the
// energies that stay are the GPU's whichever pass is checked.
bool gpu_check_before(GpuCheck *check, PassFrames pass, Error *error);

// Fails if the GPU's energies differ.
bool gpu_check_after(const GpuCheck *check, PassFrames pass, Error *error);
