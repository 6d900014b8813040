// The --device option.
#pragma once

#include "kernels/backend.h"
#include "tools/cli/options.h"

typedef struct {
    enum { DEVICE_AUTO, DEVICE_CPU, DEVICE_CUDA } kind;
    int number;     // of the GPU
    bool has_level; // else the widest vectors are used
    CpuLevel level;
    size_t gpu_memory; // 0 unless given
} DeviceChoice;

// An Option's parser, for a DeviceChoice.
void device_parse(const Option *option, char *text);

// Says what it chose. A plan for a GPU needs no card.
bool device_open(const DeviceChoice *choice, bool for_plan, Backend *backend, Error *error);
