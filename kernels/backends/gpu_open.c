// Loads the CUDA backend. The tests link their own gpu_open in place of this file, so it must
// define nothing else.
#include "base/machine.h"
#include "kernels/backend.h"

#include <dlfcn.h>

// The CUDA backend is a module, so that the programs start where its libraries are missing. It
// stays loaded.
GpuStatus gpu_open(int device, Backend *backend, Error *error) {
    char path[PATH_MAX];
    if (!machine_beside_program("../lib/libdpstats-cuda.so", path)) {
        error_set(error, "this build has no CUDA backend");
        return GPU_ABSENT;
    }
    if (!dlopen("libcuda.so.1", RTLD_NOW)) { // before the module, whose cuBLAS is slow to load
        error_set(error, "there is no NVIDIA driver");
        return GPU_ABSENT;
    }
    void *module = dlopen(path, RTLD_NOW);
    void *symbol = module ? dlsym(module, "cuda_open") : NULL;
    if (!symbol) {
        error_set(error, "the CUDA backend does not load: %s", dlerror());
        return GPU_ABSENT;
    }
    return ((__typeof__(gpu_open) *)symbol)(device, backend, error);
}
