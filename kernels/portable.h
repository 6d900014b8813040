// For functions that the CPU backend and the CUDA kernels both compile. Headers that hold
// them are C11 and C++17 at once, so they have no designated initialisers or compound literals.
#pragma once

#ifdef __CUDACC__
#define PORTABLE static inline __host__ __device__
#else
#define PORTABLE static inline
#endif
