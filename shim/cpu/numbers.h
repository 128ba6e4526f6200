/* Integer arithmetic that cuBLAS and cuDNN share. */
#ifndef CUDASHIM_CPU_NUMBERS_H
#define CUDASHIM_CPU_NUMBERS_H

#include <math.h>
#include <stdint.h>

static inline int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* Rounds up, for a numerator of either sign. */
static inline int64_t divide_up(int64_t numerator, int64_t denominator) {
    return numerator / denominator + (numerator % denominator > 0);
}

static inline int64_t round_up(int64_t value, int64_t multiple) {
    return divide_up(value, multiple) * multiple;
}

/* The nearest integer within the bounds, and 0 for a NaN. */
static inline double saturate(double value, double least, double most) {
    return isnan(value) ? 0 : rint(value < least ? least : value > most ? most : value);
}

#endif
