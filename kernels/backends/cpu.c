// Chooses among the variants of the CPU backend.
#include "kernels/backends/cpu_variants.h"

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
    Backend backend = level == CPU_AVX512 ? cpu_variant_avx512()
                      : level == CPU_AVX2 ? cpu_variant_avx2()
                                          : cpu_variant_generic();
    snprintf(backend.description, sizeof backend.description, "the CPU (%s)", NAMES[level]);
    return backend;
}
