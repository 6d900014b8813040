// Takes the place of kernels/backends/gpu_open.c, which loads the real module.
#include "base/util.h"
#include "kernels/backend.h"

GpuStatus cuda_open(int device, Backend *backend, Error *error);

GpuStatus gpu_open(int device, Backend *backend, Error *error) {
    GpuStatus status = cuda_open(device, backend, error);
    // Small enough for the fixtures to need several of each.
    backend->block_atoms = 48;
    backend->slice_bytes = 64 * KIB;
    backend->arena_bytes = 256 * KIB;
    return status;
}
