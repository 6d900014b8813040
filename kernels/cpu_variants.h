// The CPU backend as compiled for vectors of 4, 8 and 16 floats.
#pragma once

#include "kernels/backend.h"

Backend cpu_variant_4(void);
Backend cpu_variant_8(void);
Backend cpu_variant_16(void);
