/* Loops over strided vectors of any type, on the calling thread. */
#ifndef CUDASHIM_CPU_BLAS_VECTOR_H
#define CUDASHIM_CPU_BLAS_VECTOR_H

#include "cpu/blas/scalar.h"

struct vector {
    char *data;   /* element 0, whatever the sign of the step */
    int64_t step; /* in elements */
    cudaDataType type;
};

static inline struct vector vector_from(struct vector v, int64_t index) {
    v.data += index * v.step * type_size(v.type);
    return v;
}

static inline scalar vector_get(struct vector v, int64_t index) {
    return scalar_load(v.type, vector_from(v, index).data);
}

static inline void vector_set(struct vector v, int64_t index, scalar value) {
    scalar_store(v.type, vector_from(v, index).data, value);
}

/* Converts if the types differ. */
void vector_copy(int64_t n, struct vector to, struct vector from);
void vector_swap(int64_t n, struct vector x, struct vector y);
void vector_conjugate(int64_t n, struct vector x);
void vector_scale(int64_t n, scalar alpha, struct vector x);
/* The same, but a factor of 0 clears even NaN. */
void vector_apply_beta(int64_t n, scalar beta, struct vector x);
/* y *= x, element by element */
void vector_multiply(int64_t n, struct vector x, struct vector y);
/* y += alpha x */
void vector_axpy(int64_t n, scalar alpha, struct vector x, struct vector y);
/* (x, y) = (h[0] x + h[1] y, h[2] x + h[3] y) */
void vector_rotate(int64_t n, const scalar h[4], struct vector x, struct vector y);
scalar vector_dot(int64_t n, bool conjugate_x, struct vector x, struct vector y);
double vector_norm(int64_t n, struct vector x);
double vector_sum_abs1(int64_t n, struct vector x);
/* The first index of the greatest sign * scalar_abs1. n must be positive. */
int64_t vector_extreme(int64_t n, int sign, struct vector x);

/* OpenBLAS indexes with ints: it gets pieces no longer than this, and only steps that cannot overflow. */
enum { VECTOR_PIECE = 1 << 14 };

/* Debian's build of its strided complex loops reads one step past the end, which can be a fault. */
static inline bool vector_suits_openblas(struct vector v) {
    int64_t most_step = type_is_complex(v.type) ? 0 : 1 << 15;
    return type_is_native(v.type) &&
           (v.step == 1 || (v.step != 0 && v.step >= -most_step && v.step <= most_step));
}

#endif
