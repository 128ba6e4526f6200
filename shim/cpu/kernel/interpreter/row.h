/* Whole rows, for the code that is compiled once for each instruction set. */
#ifndef CUDASHIM_CPU_KERNEL_INTERPRETER_ROW_H
#define CUDASHIM_CPU_KERNEL_INTERPRETER_ROW_H

#include "cpu/kernel/interpreter/machine.h"

#define INLINE static inline __attribute__((always_inline))

#ifdef __AVX2__
#include <immintrin.h>
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif

typedef uint32_t narrow_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t wide_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t unaligned_vector __attribute__((vector_size(VECTOR_BYTES), aligned(1)));

union any_row {
    _Alignas(NARROW_ROW) uint32_t narrow[WARP_SIZE];
    uint64_t wide[WARP_SIZE];
    narrow_vector narrow_vectors[NARROW_ROW / VECTOR_BYTES];
    wide_vector wide_vectors[WIDE_ROW / VECTOR_BYTES];
};

INLINE bool is_zero(wide_vector bits) {
#ifdef __AVX2__
    return _mm256_testz_si256((__m256i)bits, (__m256i)bits);
#else
    return !(bits[0] | bits[1]);
#endif
}

INLINE wide_vector repeated(uint64_t bits, bool wide) {
    return wide ? (wide_vector){0} + bits : (wide_vector)((narrow_vector){0} + (uint32_t)bits);
}

INLINE void fill(void *out, int bytes, wide_vector pattern) {
    for (int i = 0; i < bytes / VECTOR_BYTES; i++)
        ((wide_vector *)out)[i] = pattern;
}

INLINE uint64_t read_element(const void *memory, int width, bool is_signed) {
    switch (width) {
    case 1: return is_signed ? (uint64_t) * (const int8_t *)memory : *(const uint8_t *)memory;
    case 2: return is_signed ? (uint64_t) * (const int16_t *)memory : *(const uint16_t *)memory;
    case 4: return *(const uint32_t *)memory;
    default: return *(const uint64_t *)memory;
    }
}

#endif
