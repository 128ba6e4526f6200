/* The 8-bit floats, held as their bits. Narrowing rounds to nearest, ties to even. */
#ifndef CUDASHIM_CPU_FLOAT8_H
#define CUDASHIM_CPU_FLOAT8_H

#include "cpu/half.h"

#include <math.h>

/* E4M3 has no infinity, and only one magnitude is NaN. E5M2 is the high byte of a binary16. */
static inline float e4m3_to_f32(uint8_t bits) {
    return (bits & 0x7f) == 0x7f ? NAN : 256 * f16_to_f32((bits & 0x80) << 8 | (bits & 0x7f) << 7);
}

static inline float e5m2_to_f32(uint8_t bits) {
    return f16_to_f32(bits << 8);
}

/* What is too large becomes the largest finite value. */
static inline uint8_t f64_to_f8(double value, int fraction_bits, int least_exponent, double largest) {
    if (isnan(value))
        return 0x7f;
    double magnitude = fmin(fabs(value), largest);
    int exponent = magnitude < ldexp(1, least_exponent) ? least_exponent : ilogb(magnitude);
    int units = (int)rint(ldexp(magnitude, fraction_bits - exponent));
    return (signbit(value) ? 0x80 : 0) | (((exponent - least_exponent) << fraction_bits) + units);
}

static inline uint8_t f64_to_e4m3(double value) {
    return f64_to_f8(value, 3, -6, 448);
}

static inline uint8_t f64_to_e5m2(double value) {
    return f64_to_f8(value, 2, -14, 57344);
}

#endif
