/* One number of any of cuBLAS's element types. Routines are written once, on the widest of them. */
#ifndef CUDASHIM_CPU_BLAS_SCALAR_H
#define CUDASHIM_CPU_BLAS_SCALAR_H

#include "cpu/numbers.h"

#include <complex.h>
#include <library_types.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef double _Complex scalar;

/* 0 for a type that is not served. */
static inline int64_t type_size(cudaDataType type) {
    static const uint8_t sizes[] = {
        [CUDA_R_8I] = 1,   [CUDA_R_8F_E4M3] = 1, [CUDA_R_8F_E5M2] = 1, [CUDA_C_8I] = 2,  [CUDA_R_16F] = 2,
        [CUDA_R_16BF] = 2, [CUDA_C_16F] = 4,     [CUDA_C_16BF] = 4,    [CUDA_R_32F] = 4, [CUDA_R_32I] = 4,
        [CUDA_C_32F] = 8,  [CUDA_R_64F] = 8,     [CUDA_C_64F] = 16};
    return (unsigned)type < sizeof sizes ? sizes[type] : 0;
}

static inline cudaDataType type_real_part(cudaDataType type) {
    switch (type) {
    case CUDA_C_8I: return CUDA_R_8I;
    case CUDA_C_16F: return CUDA_R_16F;
    case CUDA_C_16BF: return CUDA_R_16BF;
    case CUDA_C_32F: return CUDA_R_32F;
    case CUDA_C_64F: return CUDA_R_64F;
    default: return type;
    }
}

static inline bool type_is_complex(cudaDataType type) {
    return type_real_part(type) != type;
}

/* S, D, C and Z: those that OpenBLAS knows. */
static inline bool type_is_native(cudaDataType type) {
    return type == CUDA_R_32F || type == CUDA_R_64F || type == CUDA_C_32F || type == CUDA_C_64F;
}

/* The native type in which to compute with a type. Sums of integers need a double's 53 bits. */
static inline cudaDataType type_working(cudaDataType type) {
    if (type_is_native(type))
        return type;
    if (type == CUDA_R_8I || type == CUDA_R_32I)
        return CUDA_R_64F;
    return type_is_complex(type) ? CUDA_C_32F : CUDA_R_32F;
}

static inline scalar scalar_of(double real, double imaginary) {
    return __builtin_complex(real, imaginary);
}

/* These two keep real numbers real where C's operators would make 0 * infinity an imaginary NaN. */
static inline scalar scalar_times(scalar a, scalar b) {
    if (cimag(a) == 0)
        return cimag(b) == 0 ? creal(a) * creal(b) : creal(a) * b;
    return cimag(b) == 0 ? a * creal(b) : a * b;
}

static inline scalar scalar_over(scalar a, scalar b) {
    if (cimag(b) != 0)
        return a / b;
    return cimag(a) == 0 ? creal(a) / creal(b) : a / creal(b);
}

/* BLAS's measure of size. */
static inline double scalar_abs1(scalar value) {
    return fabs(creal(value)) + fabs(cimag(value));
}

/* A store rounds to nearest. Integers and 8-bit floats saturate; a real type drops the imaginary part. */
scalar scalar_load(cudaDataType type, const void *from);
void scalar_store(cudaDataType type, void *to, scalar value);

#endif
