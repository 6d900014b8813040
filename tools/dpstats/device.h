// The --device option.
#pragma once

#include "kernels/backend.h"

typedef struct {
    enum { DEVICE_AUTO, DEVICE_CPU, DEVICE_CUDA } kind;
    int number;        // of the GPU
    CpuLevel level;    // the widest vectors to use
    size_t gpu_memory; // 0 unless given
} DeviceChoice;

// Exits on wrong usage.
void device_parse(DeviceChoice *choice, const char *text);

// Says what it chose. A plan for a GPU needs no card.
bool device_open(const DeviceChoice *choice, bool for_plan, Backend *backend, Error *error);
