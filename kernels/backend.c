// Chooses among the backends.
#include "kernels/backend.h"

#include "base/machine.h"
#include "kernels/cpu_variants.h"

#include <dlfcn.h>
#include <stdio.h>

CpuLevel cpu_best_level(void) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return __builtin_cpu_supports("avx512f") ? CPU_AVX512 : CPU_AVX2;
#endif
    return CPU_GENERIC;
}

Backend cpu_backend(CpuLevel level) {
    static const char *const NAMES[CPU_LEVEL_COUNT] = {"generic vectors", "AVX2", "AVX-512"};
    Backend backend = level == CPU_AVX512 ? cpu_variant_16()
                      : level == CPU_AVX2 ? cpu_variant_8()
                                          : cpu_variant_4();
    snprintf(backend.description, sizeof backend.description, "the CPU (%s)", NAMES[level]);
    return backend;
}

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
