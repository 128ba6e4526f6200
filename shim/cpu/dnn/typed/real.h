/* The precision and vector width of this build. */
#ifndef CUDASHIM_CPU_DNN_TYPED_REAL_H
#define CUDASHIM_CPU_DNN_TYPED_REAL_H

#include "cpu/dnn/arithmetic.h"
#include "cpu/half.h"

#include <float.h>
#include <math.h>

#if defined __AVX512F__
#define VECTOR_BYTES 64
#elif defined __AVX2__
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#define SIMD _Pragma("omp simd")
#define UNROLLED _Pragma("GCC unroll 8")
#define SPECIALIZED static inline __attribute__((always_inline))

#if REAL_BITS == 32
typedef float real;
typedef int32_t real_bits;
#define REAL_TYPE CUDNN_DATA_FLOAT
#define REAL_MAX FLT_MAX
#define REAL_MATH(name) name##f

/* Unlike libm's, these vectorise. Both are within a few units in the last place. */
SPECIALIZED float exp_real(float x) {
    float bounded = x < -104 ? -104 : x;
    bounded = bounded > 89 ? 89 : bounded;
    float shifted = bounded * 1.44269504f + 0x1.8p23f, power = shifted - 0x1.8p23f;
    float r = bounded - power * 0.693359375f + power * 2.12194440e-4f;
    float tail = 1 / 24.f + r * (1 / 120.f + r * (1 / 720.f + r * (1 / 5040.f)));
    float series = 1 + r * (1 + r * (0.5f + r * (1 / 6.f + r * tail)));
    /* Two factors, as 2 to the power alone may be out of range. */
    uint32_t biased = f32_to_bits(shifted) - f32_to_bits(0x1.8p23f) + 2 * 127;
    return series * f32_from_bits(biased / 2 << 23) * f32_from_bits((biased - biased / 2) << 23);
}

SPECIALIZED float tanh_real(float x) {
    float s = x * x;
    float near_zero = x + x * s * (-1 / 3.f + s * (2 / 15.f + s * (-17 / 315.f + s * (62 / 2835.f))));
    float far = copysignf(1 - 2 / (exp_real(2 * fabsf(x)) + 1), x);
    return s < 0.09f ? near_zero : far;
}
#else
typedef double real;
typedef int64_t real_bits;
#define REAL_TYPE CUDNN_DATA_DOUBLE
#define REAL_MAX DBL_MAX
#define REAL_MATH(name) name
#define exp_real exp
#define tanh_real tanh
#endif

#define LANES ((int64_t)(VECTOR_BYTES / sizeof(real)))

typedef real vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real))));
typedef real_bits vector_bits __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real))));

/* With `bypass` the store goes around the cache, if the CPU can do that, and finish_bypassing must follow. */
SPECIALIZED void store_aligned(real *to, vector value, bool bypass) {
#if VECTOR_BYTES > 16
    if (bypass) {
        __asm__("vmovntps %1, %0" : "=m"(*(vector *)to) : "v"(value));
        return;
    }
#endif
    (void)bypass;
    *(vector *)to = value;
}

SPECIALIZED void finish_bypassing(void) {
#if VECTOR_BYTES > 16
    __asm__ volatile("sfence" ::: "memory");
#endif
}

SPECIALIZED real sigmoid(real x) {
    return 1 / (1 + exp_real(-x));
}

#endif
