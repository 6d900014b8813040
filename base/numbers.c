#include "base/numbers.h"

#include "base/util.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the file formats assume little-endian");

static const struct {
    const char *code;
    size_t size;
} TYPES[NUMBER_TYPE_COUNT] = {
    [NUMBER_F16] = {"f2", 2},    [NUMBER_F32] = {"f4", 4}, [NUMBER_F64] = {"f8", 8},
    [NUMBER_BF16] = {"bf16", 2}, [NUMBER_I8] = {"i1", 1},  [NUMBER_I16] = {"i2", 2},
    [NUMBER_I32] = {"i4", 4},    [NUMBER_I64] = {"i8", 8}, [NUMBER_U8] = {"u1", 1},
    [NUMBER_U16] = {"u2", 2},    [NUMBER_U32] = {"u4", 4}, [NUMBER_U64] = {"u8", 8},
    [NUMBER_BOOL] = {"b1", 1},
};

size_t number_size(NumberType type) {
    return TYPES[type].size;
}

const char *number_code(NumberType type) {
    return TYPES[type].code;
}

bool number_from_code(const char *code, NumberType *type) {
    for (int i = 0; i < NUMBER_TYPE_COUNT; i++)
        if (i != NUMBER_BF16 && strcmp(code, TYPES[i].code) == 0) {
            *type = (NumberType)i;
            return true;
        }
    return false;
}

static double from_half(uint16_t bits) {
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static double from_bfloat(uint16_t bits) {
    uint32_t wide = (uint32_t)bits << 16;
    float value = 0;
    memcpy(&value, &wide, sizeof value);
    return value;
}

#define CONVERT(Type, convert)                                                                     \
    for (size_t i = 0; i < count; i++) {                                                           \
        Type value;                                                                                \
        memcpy(&value, bytes + i * sizeof value, sizeof value);                                    \
        out[i] = convert(value);                                                                   \
    }

void numbers_to_double(NumberType type, const void *data, size_t first, size_t count, double *out) {
    const char *bytes = (const char *)data + first * number_size(type);
    switch (type) {
    case NUMBER_F16: CONVERT(uint16_t, from_half) break;
    case NUMBER_BF16: CONVERT(uint16_t, from_bfloat) break;
    case NUMBER_F32: CONVERT(float, (double)) break;
    case NUMBER_F64: CONVERT(double, (double)) break;
    case NUMBER_I8: CONVERT(int8_t, (double)) break;
    case NUMBER_I16: CONVERT(int16_t, (double)) break;
    case NUMBER_I32: CONVERT(int32_t, (double)) break;
    case NUMBER_I64: CONVERT(int64_t, (double)) break;
    case NUMBER_U16: CONVERT(uint16_t, (double)) break;
    case NUMBER_U32: CONVERT(uint32_t, (double)) break;
    case NUMBER_U64: CONVERT(uint64_t, (double)) break;
    default: CONVERT(uint8_t, (double)) break;
    }
}

size_t numbers_find_nonfinite(NumberType type, const void *data, size_t first, size_t count) {
    double values[256];
    for (; first < count; first += COUNT_OF(values)) {
        size_t length = MIN(count - first, (size_t)COUNT_OF(values));
        numbers_to_double(type, data, first, length, values);
        // Adding one to an exponent of all ones carries into the sign. No branch, so it vectorises.
        uint64_t carries = 0;
        for (size_t i = 0; i < length; i++) {
            uint64_t bits = 0;
            memcpy(&bits, &values[i], sizeof bits);
            carries |= (bits & UINT64_C(0x7ff) << 52) + (UINT64_C(1) << 52);
        }
        for (size_t i = 0; carries >> 63 && i < length; i++)
            if (!isfinite(values[i]))
                return first + i;
    }
    return count;
}

void numbers_swap_bytes(NumberType type, void *data, size_t count) {
    size_t size = number_size(type);
    for (char *value = data; count--; value += size)
        for (size_t i = 0; i < size / 2; i++) {
            char byte = value[i];
            value[i] = value[size - 1 - i];
            value[size - 1 - i] = byte;
        }
}
