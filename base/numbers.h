// The number types that arrays and tensors are stored in. Values are in the machine's byte order.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    NUMBER_F16,
    NUMBER_F32,
    NUMBER_F64,
    NUMBER_BF16,
    NUMBER_I8,
    NUMBER_I16,
    NUMBER_I32,
    NUMBER_I64,
    NUMBER_U8,
    NUMBER_U16,
    NUMBER_U32,
    NUMBER_U64,
    NUMBER_BOOL,
    NUMBER_TYPE_COUNT
} NumberType;

size_t number_size(NumberType type);

// NumPy's code without the byte order, such as "f4".
const char *number_code(NumberType type);
bool number_from_code(const char *code, NumberType *type);

// Converts `count` values, from value number `first` on. `data` need not be aligned.
void numbers_to_double(NumberType type, const void *data, size_t first, size_t count, double *out);

// The position of the first NaN or infinity from `first` on, or `count` if there is none.
size_t numbers_find_nonfinite(NumberType type, const void *data, size_t first, size_t count);

void numbers_swap_bytes(NumberType type, void *data, size_t count);
