// For functions that the CPU backend and the CUDA kernels both compile.
#pragma once

#ifdef __CUDACC__
#define PORTABLE static inline __host__ __device__
#else
#define PORTABLE static inline
#endif
