// The CPU backend as compiled for vectors of 4, 8 and 16 floats.
#pragma once

#include "kernels/backend.h"

Backend cpu_variant_generic(void);
Backend cpu_variant_avx2(void);
Backend cpu_variant_avx512(void);
